recording_USES := profile
recording_LIBS := -lsqlite3 -lz -lm
$(eval $(call module,recording))
