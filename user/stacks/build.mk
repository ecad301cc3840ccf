stacks_USES := process profile runtimes symbols
$(eval $(call module,stacks))
