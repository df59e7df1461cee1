#!/usr/bin/env bats
# What a run shows of itself: `stat`, the summary of a timeout or a leak, `report` and --pcap.
# shellcheck disable=SC2016  # quoted scripts are for the shell inside the run

load ../lib/fabric

PAIR=(--server 'ignored_broken_corrected server' -- ignored_broken_corrected '{server}')

stat_has() { fabric-sim stat --run "$(<run)" --json | jq -e ".sources | $1" >/dev/null; }

xpath() { xmllint --xpath "$2" "$1"; }

# Ubuntu's Chromium is a snap, which cannot see /tmp.
BROWSER=$(type -aP google-chrome chromium | grep -m 1 -v ^/snap/ || true)

# The page as a browser has built it.
dom_of() {
  timeout 300 "$BROWSER" --headless --no-sandbox --disable-gpu --disable-background-networking \
    --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
    --user-data-dir="$PWD/browser" --dump-dom "file://$PWD/$1" 2>/dev/null 3>&-
}

decoded() { tshark -n -r "$1" "${@:2}" 2>/dev/null; }

@test "stat shows a live run from another terminal" {
  start_fabric_sim run --fault 'hold-completion node=1' --server 'ignored_overflow server' -- \
    sh -c 'echo $FABRIC_RUN >run; ignored_overflow {server}'
  local running=$!
  eventually test -s run
  eventually stat_has '.cqs | any(.node == 1 and .held == 1)'
  eventually stat_has '.qps | any(.node == 2 and .receives == 2)'
  eventually stat_has '.waits | any(.node == 1 and .call == "dat_evd_wait")'
  stat_has '.connections | map([.node, .conn, .side, .state]) ==
            [[1, 1, "active", "RTS"], [2, 1, "passive", "RTS"]]'
  stat_has '.qps | any(.node == 1 and .sends == 1)'
  equals "$(fabric-sim stat --run "$(<run)" --json | jq -c '[.format, .version, keys]')" \
    '["fabric-sim-stat",1,["format","missing","sources","version"]]'
  stat_has '.evds | any(.node == 1 and .streams == "dto+connection" and .length == 7 and .waiters == 1)'
  stat_has '.mrs | any(.node == 2 and .length == 64)'
  stat_has '.counters[0].packets_sent > 0'
  run -0 fabric-sim stat rules --run "$(<run)"
  equals "${lines[1]}" ' 1        1      1  hold-completion node=1'
  run -125 fabric-sim stat evd --run "$(<run)"
  contains "$output" "did you mean 'evds'"
  fabric-sim fault remove all --run "$(<run)"
  wait "$running"
}

@test "the C API reports sizes, copies all or nothing, and takes a program's own source" {
  run -0 --separate-stderr fabric-sim run -- stat_test
  equals "$(jq -c '.sources.jobs[39]' <<<"$output")" '{"id":39,"owner":"full\"one"}'
}

@test "a timeout says who waits on what, and what is outstanding" {
  # A loaded machine may need longer to come to the standstill.
  for limit in 1s 5s 30s; do
    run fabric-sim run --timeout $limit --fault 'hold-completion node=1' \
      --server 'ignored_overflow server' -- ignored_overflow '{server}'
    [[ $output != *'keep back'* || $output != *'dto+connection'* ]] || break
  done
  equals "$status" 124
  [[ $output =~ ignored_overflow\ on\ node\ 1\ \(process\ [0-9]+\)\ waits\ in\ dat_evd_wait\ on\ an\ EVD\ for\ dto ]]
  contains "$output" 'the QP of connection 1 is in RTS, with 1 send and 0 receives outstanding'
  contains "$output" "rules keep back 1 of a CQ's completions"
}

@test "the summary lists what was never freed" {
  run -1 fabric-sim run --fault 'fail call=ibv_reg_mr nth=2' -- leak_on_error
  contains "$output" 'never freed 1 ibv_pd, 1 ibv_mr'
  run -1 fabric-sim run --fault 'fail call=ibv_reg_mr nth=2' -- leak_on_error_corrected
  lacks "$output" 'never freed'
}

@test "the timeline tells of a fault and then its consequences, even after a crash" {
  run -1 fabric-sim run --out out --time-scale 100 --fault 'partition after=1' "${PAIR[@]}"
  run -0 fabric-sim report out
  [[ $output == *ESTABLISHED*'! partition'*'x '*DAT_DTO_ERR_TRANSPORT*'x DAT_CONNECTION_EVENT_BROKEN'* ]]
  lacks "$output" IBV_WC
  run -0 fabric-sim report out --verbose
  [[ $output == *'REQ to node 2'*IBV_WC_RETRY_EXC_ERR* ]]

  run ! fabric-sim run --out out --fault 'fail call=ibv_reg_mr' -- unchecked_registration
  run -0 fabric-sim report out
  [[ $output == *'! fail ibv_reg_mr'*'x ibv_reg_mr returns ENOMEM'*'x command exits'* ]]
}

@test "completions that follow a lost packet stand below it" {
  fabric-sim run --out out --time-scale 100 --fault 'drop from=1 op=send nth=3' \
    --server 'rping -s -C 5' -- rping -c -C 5 -a '{server}'
  run -0 fabric-sim report out
  # The server receives ten messages, and the third is the one that is lost at first.
  equals "$(awk '/! drop/ { print count } /node 2 +rping +recv completes/ { count += /times/ ? $(NF - 1) : 1 }
                 END { print count }' <<<"$output" | xargs)" '2 10'
}

@test "the chart has one arrow for each message, which is lost or arrives" {
  arrows() {
    fabric-sim run --out out --time-scale 100 "${@:2}" || true
    fabric-sim report out --html out.html
    grep -oiP "arrow \w+\K[^>]*>$1[^<]*" out.html | tr -d '">' | xargs
  } 2>/dev/null
  equals "$(arrows REQ --fault 'drop-cm message=req nth=1' --fault 'delay-cm message=req by=1ms' "${PAIR[@]}" | tail -1)" \
    'lostREQ REQ'
  equals "$(arrows DREQ --fault 'drop-cm message=dreq from=1 nth=1' "${PAIR[@]}" | tail -1)" 'lostDREQ DREQ'
  # A port that is down loses messages too, though no rule fires for each.
  [[ $(arrows DREQ --fault 'port-down node=2 nth=1' --fault 'delay by=10ms' \
    --server 'ignored_broken_corrected server 4000' -- ignored_broken_corrected '{server}' 4000 |
    tail -1) =~ ^(lostDREQ ?)+$ ]]
}

@test "report counts the completions of a long run, and keeps none of them in memory" {
  fabric-sim run --out out -- true
  awk 'BEGIN {
    for (i = 1; i <= 100000; ++i) {
      printf "{\"time\":%d,\"kind\":\"completion\",\"node\":%d,\"name\":\"verbs\",", i, i % 2 + 1
      print "\"status\":\"IBV_WC_SUCCESS\",\"op\":\"recv\",\"conn\":1}"
      if (i == 60000) print "{\"time\":60000,\"kind\":\"note\",\"detail\":\"meanwhile\"}"
    } }' >>out/trace.jsonl
  # As entries, they would take 25 MB. A sanitizer's runtime needs more than that for itself.
  local limit=(prlimit --data=$((16 << 20)))
  if ldd "$PREFIX/bin/fabric-sim" | grep -q 'san\.so'; then limit=(); fi
  run -0 as_user "${limit[@]}" fabric-sim report out
  [[ $output == *'node 2 '*', 30000 times'*'node 1 '*', 30000 times'*meanwhile*', 20000 times'* ]]
  as_user "${limit[@]}" fabric-sim report out --html out.html
  contains "$(<out.html)" 'send × 50000'
}

@test "JUnit XML and the page hold a run, a sweep and the matrix, and a user's text stays text" {
  local text=$'<script>document.title="owned"</script>]]>&\033'
  run -1 fabric-sim sweep --out out --timeout 100s --points calls --each 2 --all-leaks -- leak_on_error "$text"
  run -1 fabric-sim run --out out --time-scale 100 --fault 'partition after=1' "${PAIR[@]}"
  cp "$BATS_TEST_DIRNAME/../../fabric-sim/command/scorecard/sample-1.json" out/conformance.json
  fabric-sim report out --junit out.xml --html out.html

  equals "$(xpath out.xml 'count(//testsuite[@name="sweep"]/testcase)')" \
    "$(jq '.trials | length' out/sweep.json)"
  equals "$(xpath out.xml 'count(//failure[@type="leak"])')" 2
  contains "$(xpath out.xml 'string(//failure[@type="leak"])')" "${text%?}"
  contains "$(xpath out.xml 'string(//testsuite[@name="run"]//failure/@message)')" BROKEN
  equals "$(xpath out.xml 'string(//testsuite[@name="conformance"]/@failures)')" 1

  run -1 grep -E '(src|href)=|url\(|<script' out.html
  [[ -n $BROWSER ]] || skip 'the rest needs Chromium or Chrome'
  run -0 dom_of out.html
  contains "$output" '<title>fabric-sim report</title>'
  contains "$output" '&lt;script&gt;document.title'
  contains "$output" 'node 1 never frees ibv_mr, ibv_pd'
  contains "$output" 'Connection 1, between nodes 1 and 2'
  [[ $output == *'rightward">REQ<'*'leftward">REP<'*'rightward lost">send'* ]]
  contains "$output" 'rightward">send<'
  contains "$output" 'title="unreachable: there is one path">DAT_HA_DOWN_TO_1'
}

@test "report refuses a directory without results, or with those of another version" {
  run -125 fabric-sim report .
  contains "$output" 'holds no results'
  echo '{"format": "fabric-sim-sweep", "version": 99}' >sweep.json
  run -125 fabric-sim report .
  contains "$output" 'sweep.json: not the results of a sweep: it has version 99'
}

@test "Wireshark decodes a capture as RoCEv2, connection messages included" {
  fabric-sim run --pcap rping.pcap --time-scale 100 --fault 'drop op=response nth=2' \
    --server 'rping -s -C 2 -S 10000' -- rping -c -C 2 -S 10000 -a '{server}'
  run -0 decoded rping.pcap -T fields -e _ws.col.Protocol -e _ws.col.Info
  for part in ConnectRequest ConnectReply ReadyToUse DisconnectRequest 'Send Only' Acknowledge \
    'Read Request' 'Read Response Middle' 'Write First' 'Write Last'; do
    contains "$output" "$part"
  done
  equals "$(decoded rping.pcap -o ip.check_checksum:TRUE -Y \
    '_ws.malformed || _ws.expert.severity >= warning || !infiniband.bth || udp.dstport != 4791')" ''
}

@test "other back ends refuse --pcap" {
  for backend in rxe vm hca; do
    run -125 fabric-sim run --backend $backend --pcap no.pcap -- true
    contains "$output" '--pcap is for --backend sim'
  done
}

@test "the timeline names programs, ranks and exits, and has the QP numbers that a program prints" {
  # ibv_devinfo takes node 2's first QP numbers, so that the two ends differ.
  run -0 fabric-sim run --out out --fault 'fail-completion status=REM_OP_ERR node=1 nth=5' \
    --server 'ibv_devinfo >/dev/null; exec ibv_rc_pingpong -e -g 1 >/dev/null' -- \
    sh -c 'PMI_RANK=7 ibv_rc_pingpong -e -g 1 {server} || true'
  mapfile -t qps < <(grep -oP 'QPN 0x0*\K[0-9a-f]+' <<<"$output")
  [[ ${qps[0]} != "${qps[1]}" ]]
  run -0 fabric-sim report out --html page.html
  run -0 fabric-sim report out
  output=$(tr -s ' ' <<<"$output")
  contains "$output" 'node 2 ibv_devinfo exits with status 0'
  contains "$output" 'node 1 ibv_rc_pingpong rank 7 opens the device'
  where="QP 0x${qps[0]} ($((16#${qps[0]}))) to 0x${qps[1]} on node 2"
  contains "$output" "fails with IBV_WC_REM_OP_ERR (forged) [$where]"
  contains "$output" 'node 1 ibv_rc_pingpong rank 7 x exits with status 1'
  contains "$(<page.html)" "$where"
  contains "$(<page.html)" 'ibv_rc_pingpong rank 7'
}
