// The page's style sheet.
#pragma once

#include <string_view>

namespace fabric::report {

inline constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --dim: #5c6570; --rule: #d3d9e0;
  --well: #f4f6f8; --good: #17692f; --fine: #0b5cad; --fault: #8a5700; --bad: #b81d2a; }
@media (prefers-color-scheme: dark) { :root { --page: #12161c; --ink: #e3e8ee; --dim: #98a2ad;
  --rule: #363e48; --well: #1b212a; --good: #5fcf7f; --fine: #72b4ff; --fault: #e8b64c;
  --bad: #ff8a86; } }
body { max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 1rem; color: var(--dim); }
h2 { border-bottom: 1px solid var(--rule); padding-bottom: .3rem; }
h3 { font-size: 1rem; overflow-wrap: anywhere; }
pre, code, .chart, .timeline { font: 12.5px/1.5 ui-monospace, monospace; }
pre { background: var(--well); padding: .6rem .8rem; border-radius: 5px; white-space: pre-wrap;
  overflow-wrap: anywhere; }
li { overflow-wrap: anywhere; }
summary { cursor: pointer; padding: .25rem 0; }
table { border-collapse: collapse; }
th { text-align: left; }
td, th { padding: .15rem .6rem; vertical-align: top; }
thead th { color: var(--dim); border-bottom: 1px solid var(--rule); }
.wide { overflow-x: auto; }
.list { width: 100%; }
.list tr { border-top: 1px solid var(--rule); }
.finding { border: 1px solid var(--rule); border-radius: 6px; padding: 0 1rem .6rem; margin: 1rem 0; }

.badge { display: inline-block; margin: .1rem 0; padding: 0 .5rem; border: 1px solid;
  border-radius: 4px; font-size: 12.5px; font-weight: 600; white-space: nowrap;
  vertical-align: middle; }
.matrix .badge { font-size: 11px; font-weight: 400; }
.good { color: var(--good); }
.fine { color: var(--fine); border-style: double; border-width: 3px; padding: 0 .4rem; }
.idle { color: var(--dim); border-style: dashed; }
.bad { color: var(--page); background: var(--bad); border-color: var(--bad); }

.time { width: 4.5rem; text-align: right; color: var(--dim); }
.gap { text-align: center; color: var(--dim); }
.fault { color: var(--fault); }
.trouble { color: var(--bad); }
.fault span::before { content: "! "; font-weight: 700; }
.trouble span::before { content: "\d7  "; font-weight: 700; }

.chart { width: 100%; min-width: 46rem; table-layout: fixed; }
.chart td { vertical-align: bottom; overflow-wrap: anywhere; }
.chart .left { text-align: right; }
.chart .wire { width: 11rem; padding: 0 0 .7rem; border-inline: 2px solid var(--dim); }
.arrow { position: relative; text-align: center; border-bottom: 2px solid; }
.arrow::after { content: ""; position: absolute; bottom: -6px; border: 5px solid transparent; }
.rightward::after { right: 0; border-left: 9px solid; border-right: 0; }
.leftward::after { left: 0; border-right: 9px solid; border-left: 0; }
.lost { color: var(--fault); border-bottom-style: dashed; }
.lost::after { content: "\d7"; border: 0; bottom: -11px; font: 700 20px/20px sans-serif; }
.lost.rightward { margin-right: 30%; }
.lost.rightward::after { right: -14px; }
.lost.leftward { margin-left: 30%; }
.lost.leftward::after { left: -14px; }
)";

}  // namespace fabric::report
