profile_LIBS := -lm
$(eval $(call module,profile))
