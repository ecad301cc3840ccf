symbols_LIBS := -ldw -lelf -liberty -llzma -lz -lzstd $(if $(filter x86,$(ARCH)),-lcapstone)
$(eval $(call module,symbols))
