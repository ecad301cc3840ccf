$(eval $(call module,io))
