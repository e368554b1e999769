configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
if(NVFP4_FUZZ)
  add_subdirectory(Fuzz)
endif()
