#!/usr/bin/env bats
# The device's straight path against its general one, which --pcap makes every packet take.
# shellcheck disable=SC2016  # awk's fields

load ../lib/fabric

# packets_of_burst OPTION...: those of eight sends, and their ACKs.
packets_of_burst() {
  fabric-sim run --quiet "$@" -- sh -c 'burst >/dev/null && fabric-sim stat counters' | awk '$1 == 1 { print $2 }'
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

@test "one ACK answers for a burst, unless a capture or a rule could see them" {
  equals "$(packets_of_burst)" 9
  equals "$(packets_of_burst --pcap packets.pcap)" 16
  equals "$(packets_of_burst --fault 'drop op=ack packet=3')" 16
}

@test "a NAK answers for the requests before it" {
  # Four succeed, the fifth is an invalid request, and the rest are flushed.
  equals "$(fabric-sim run --quiet -- burst short | xargs)" '0 0 0 0 9 5 5 5'
  equals "$(fabric-sim run --quiet --pcap packets.pcap -- burst short | xargs)" '0 0 0 0 9 5 5 5'
}
