probes_LIBS := $(if $(filter x86,$(ARCH)),-lcapstone)
probes_USES := process symbols
$(eval $(call module,probes))
