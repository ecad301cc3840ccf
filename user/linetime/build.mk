linetime_HEADERS := $(GEN)/linetime.skel.h
$(eval $(call module,linetime))
$(eval $(call command,linetime,linetime,calls core))
