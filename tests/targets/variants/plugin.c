// A library whose function has the name that -DNAME gives.
volatile int plugin_calls;

__attribute__((noinline)) void NAME(void (*back)(void)) {
  back();  // @plugin
  ++plugin_calls;
}

void enter(void (*back)(void)) {
  NAME(back);  // @enter
  ++plugin_calls;
}
