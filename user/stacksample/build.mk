stacksample_USES := stacks probes requests process export net recording symbols
stacksample_LIBS := -lz -lm
stacksample_HEADERS := $(GEN)/stacksample.skel.h

# The viewer adds to the lists above, and to _SOURCES: C files generated in $(GEN).
include user/stacksample/viewer/viewer.mk

$(eval $(call module,stacksample,$(stacksample_SOURCES)))
$(eval $(call command,stacksample,stacksample))
