requests_LIBS := -lhttp_parser
$(eval $(call module,requests))
