core_LIBS := -lbpf
$(eval $(call module,core))
