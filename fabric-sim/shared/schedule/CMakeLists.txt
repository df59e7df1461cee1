fabric_module(schedule SOURCES preemption.cc LINKS fabric_rules)

fabric_unit_test(preemption SOURCES preemption_test.cc LINKS fabric_schedule)
fabric_fuzzer(preemption SOURCES preemption_fuzz.cc LINKS fabric_schedule)
