iotop_LIBS := -lncursesw -ltinfo
iotop_HEADERS := $(GEN)/iotop.skel.h
iotop_USES := io net
$(eval $(call module,iotop))
$(eval $(call command,iotop-bpf,iotop))
