#!/usr/bin/env bats
# The device's straight path against its general one, which --pcap makes every packet take.
# shellcheck disable=SC2016  # awk's fields

load ../lib/fabric

# packets_of_burst write|send OPTION...: the eight requests, and their ACKs.
packets_of_burst() {
  fabric-sim run --quiet "${@:2}" -- sh -c "burst $1 >/dev/null && fabric-sim stat counters" | awk '$1 == 1 { print $2 }'
}

@test "random walks see no difference" {
  for profile in hardware rxe; do
    for seed in 1 2 3; do
      fabric-sim run --quiet --profile $profile -- verbs_walk $seed 1000 >straight
      equals "$(wc -l <straight)" 1000
      fabric-sim run --quiet --profile $profile --pcap packets.pcap -- verbs_walk $seed 1000 >general
      diff straight general
    done
  done
}

@test "one ACK answers for a burst of writes, unless a capture or a rule could see them" {
  equals "$(packets_of_burst write)" 9
  equals "$(packets_of_burst write --pcap packets.pcap)" 16
  equals "$(packets_of_burst write --fault 'drop op=ack packet=3')" 16
  equals "$(packets_of_burst send)" 16
}

@test "a NAK answers for the writes before it" {
  # Four succeed, the fifth has an access error, and the rest are flushed.
  equals "$(fabric-sim run --quiet -- burst write bad | xargs)" '0 0 0 0 10 5 5 5'
  equals "$(fabric-sim run --quiet --pcap packets.pcap -- burst write bad | xargs)" '0 0 0 0 10 5 5 5'
}
