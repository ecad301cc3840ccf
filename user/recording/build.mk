recording_USES := io profile requests
recording_LIBS := -lsqlite3 -lz -lm
$(eval $(call module,recording))
