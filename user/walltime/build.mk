$(eval $(call module,walltime))
$(eval $(call command,walltime,walltime))
