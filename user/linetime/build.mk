linetime_HEADERS := $(GEN)/linetime.skel.h
linetime_LIBS := -lutil
linetime_USES := calls
$(eval $(call module,linetime))
$(eval $(call command,linetime,linetime))
