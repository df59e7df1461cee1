fabric_module(uabi
  SOURCES accelerator.cc arena.cc cm_file.cc context.cc descriptors.cc kernel.cc rxe_queue.cc
          netlink.cc port_facts.cc
          sysfs.cc ucma.cc uverbs_device.cc uverbs_memory.cc uverbs_qp.cc uverbs_queues.cc
  LINKS fabric_engine)
fabric_fuzzer(netlink SOURCES netlink_fuzz.cc LINKS fabric_uabi)
fabric_fuzzer(command SOURCES command_fuzz.cc LINKS fabric_uabi)
