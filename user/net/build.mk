$(eval $(call module,net))
