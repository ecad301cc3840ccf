process_USES := symbols
$(eval $(call module,process))
