# Reads the output of `cc -E -dD`, and writes a line of print.cc for each thing that the headers in
# a folder dat2 declare.

function is_name(word) { return word ~ /^[A-Za-z_][A-Za-z0-9_]*$/ }

# Appends the names, numbers and punctuation of `text` to list[1..count], and gives the new count.
function add_tokens(text, list, count) {
  while (match(text, /[A-Za-z0-9_]+|[^ \t]/)) {
    list[++count] = substr(text, RSTART, RLENGTH)
    text = substr(text, RSTART + RLENGTH)
  }
  return count
}

# What a macro hands to the variadic dat_extension_op(), where no compiler would see a mistake: its
# parameters, by number, with their casts.
function passed(parameters, text,    names, place, words, count, i, word, result) {
  for (i = split(parameters, names, ","); i > 0; i--) place[names[i]] = "$" i
  count = add_tokens(text, words, 0)
  for (i = 2; i <= count; i++) {
    word = words[i]
    if (word ~ /^([()]|IN|OUT|DAT_IB_OP)$/) continue
    while (word in body && is_name(body[word])) word = body[word]
    result = result (word ~ /[,*]/ ? "" : " ") (word in place ? place[word] : word)
  }
  return result
}

# A macro without parameters is a constant, another name for something else, or only a marker.
function macro(name,    text) {
  for (text = body[name]; text in body;) text = body[text]
  if (text ~ /^extern|^$|->/) return "MACRO(\"" name "\")"
  if (is_name(text) && !(text in enumerators)) return "MACRO(\"" name " = " text "\")"
  return "CONSTANT(" name ")"
}

# Each of these takes the place of a "{", and gives that of its "}".
function skip_block(at) {
  while (token[++at] != "}") if (token[at] == "{") at = skip_block(at)
  return at
}

function enumeration(at) {
  while (token[++at] != "}") {
    if (token[at - 1] !~ /[{,]/) continue
    enumerators[token[at]]
    print "CONSTANT(" token[at] ")"
  }
  return at
}

function members(at, type, path,    after) {
  while (token[++at] != "}") {
    if (token[at] == "{") {
      after = token[skip_block(at) + 1]
      at = members(at, type, is_name(after) ? path after "." : path)
    } else if (is_name(token[at]) && token[at + 1] ~ /[;[]/) {
      print "MEMBER(" type ", " path token[at] ")"
    }
  }
  return at
}

/^# [0-9]/ { ours = $3 ~ /\/dat2\/[^\/]*$/; next }
!ours { next }

$1 == "#define" {
  text = substr($0, length($1 " " $2 " ") + 1)
  if (split($2, head, /[()]/) == 1) {
    body[$2] = text
  } else {
    parameters_of[head[1]] = head[2]
    calls[head[1]] = text
  }
}
!/^#/ { tokens = add_tokens($0, token, tokens) }

END {
  for (at = 1; at <= tokens; at++) {
    word = token[at]
    if (word != "{") {
      if (word ~ /^DAT_/ && !types[word]++) print "TYPE(" word ")"
      if (word ~ /^dat_/ && token[at + 1] == "(") print "FUNCTION(" word ")"
    } else if (token[at - 2] == "enum") at = enumeration(at)
    else if (token[at - 2] ~ /^(struct|union)$/) at = members(at, token[at - 1], "")
    else at = skip_block(at)
  }
  for (name in calls) {
    text = calls[name] ~ /^dat_extension_op/ ? passed(parameters_of[name], calls[name]) : ""
    print "MACRO(\"" name "()" text "\")"
  }
  for (name in body) if (name !~ /^_/) print macro(name) # The rest are include guards.
}
