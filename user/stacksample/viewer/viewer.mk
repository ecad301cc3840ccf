stacksample_LIBS += -lmicrohttpd
