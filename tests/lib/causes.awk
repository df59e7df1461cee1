# usage: LC_ALL=C awk -f causes.awk MARKS TRACE
# Prints "TEST CODE" for each error completion in the trace of verbs_suite. A line of MARKS has the
# size that the trace had when a test began, and the test.

function field(name) {
  if (!match($0, "\"" name "\":(\"[^\"]*\"|[0-9]+)")) return ""
  value = substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 3)
  gsub(/"/, "", value)
  return value
}

NR == FNR { starts[++tests] = $1; names[tests] = $2; next }

{
  while (test < tests && starts[test + 1] <= offset) ++test
  offset += length($0) + 1
}

# The first flush of a QP stands for the rest.
/"kind":"completion"/ && !/_SUCCESS"/ {
  if (/FLUSH/ && flushed[test, field("pid"), field("object"), field("conn")]++) next
  errors[field("time"), field("pid")] = names[test]
}

/"kind":"cause"/ { codes[field("time"), field("pid")] = field("cause") }

END { for (error in errors) print errors[error], (error in codes) ? codes[error] : "none" }
