requests_LIBS := -lhttp_parser
requests_USES := probes profile stacks waits
$(eval $(call module,requests))
