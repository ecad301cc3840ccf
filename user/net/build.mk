net_LIBS := -lz
$(eval $(call module,net))
