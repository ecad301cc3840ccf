io_USES := process
$(eval $(call module,io))
