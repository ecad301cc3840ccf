requests_LIBS := -lhttp_parser
requests_USES := probes profile waits
$(eval $(call module,requests))
