$(eval $(call module,waits))
