iotop_LIBS := -lncursesw -ltinfo -lmicrohttpd
iotop_HEADERS := $(GEN)/iotop.skel.h
$(eval $(call module,iotop))
$(eval $(call command,iotop-bpf,iotop,core))
