$(eval $(call module,profile))
