iotop_LIBS := -lncursesw -ltinfo
iotop_HEADERS := $(GEN)/iotop.skel.h
iotop_USES := io net recording
$(eval $(call module,iotop))
$(eval $(call command,iotop-bpf,iotop))
