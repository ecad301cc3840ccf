VIEWER := user/stacksample/viewer
# Each module comes after those that it imports.
VIEWER_MODULES := $(patsubst %,$(VIEWER)/page/%.js, \
	dom format amounts tree scripts grid canvas axis source embedded_usage embedded state heatmap lane strips \
	scatter graph functions processes requests notes timeline app main)

stacksample_SOURCES += $(GEN)/viewer_assets.c

$(GEN)/viewer_assets.c: $(VIEWER)/embed.sh user/export/as_array.sh $(wildcard $(VIEWER)/page/*)
	$(call say,EMBED,$@)
	@mkdir -p $(@D)
	$(Q)sh $< $(VIEWER_MODULES) > $@
