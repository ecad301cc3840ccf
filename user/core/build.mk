core_LIBS := -lbpf -ldl
$(eval $(call module,core))
