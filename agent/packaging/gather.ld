/* For the partial link of the static library: keeps its code together, so that it can tell its own calls. */
SECTIONS
{
  .text : { HIDDEN(agent_code_start = .); *(.text .text.*) HIDDEN(agent_code_end = .); }
}
