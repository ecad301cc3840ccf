requests_LIBS := -lhttp_parser
requests_USES := probes profile
$(eval $(call module,requests))
