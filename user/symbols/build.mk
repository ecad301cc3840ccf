symbols_LIBS := -ldw -lelf -liberty -llzma -lz
$(eval $(call module,symbols))
