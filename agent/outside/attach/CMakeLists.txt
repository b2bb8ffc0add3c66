add_library(agent_injector STATIC EXCLUDE_FROM_ALL
  confinement.c context_aarch64.c context_x86_64.c inject.c link_map.c loan.c outcome.c refusal.c safe_point.c search.c
  stub.c survey.c target.c tracee.c waits.c)
target_link_libraries(agent_injector PUBLIC agent_parts)

# The stub is copied into the host, so it may use no helper, no table and no vector register.
set_source_files_properties(stub.c PROPERTIES COMPILE_OPTIONS
  "-Os;-mgeneral-regs-only;-fno-builtin;-fno-jump-tables;-fno-stack-protector;-fno-sanitize=all;-fno-profile-arcs")
