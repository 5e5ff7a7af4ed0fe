# One Markdown table from the scores.csv of each test set: a row per set and metric, a column per condition.
BEGIN {
  metrics = split(wanted, metric, " ")
  columns = split(conditions, condition, " ")
}

FNR == 1 {
  for (i = 1; i <= NF; i++) at[$i] = i
  depth = split(FILENAME, path, "/")
  set[++sets] = path[depth - 1]
  next
}

$at["category"] == "" {
  cell = sprintf("%.1f", 100 * $at["value"])
  if ($at["model_labelled"] == "true") {
    cell = cell "\\*"
    has_mark = 1
  }
  if ($at["difference"] != "")
    cell = cell sprintf(" (%+.1f [%+.1f, %+.1f])", 100 * $at["difference"], 100 * $at["difference_low"], 100 * $at["difference_high"])
  cells[sets, $at["metric"], $at["condition"]] = cell
  count[sets, $at["metric"]] = $at["n"]
}

END {
  head = "| Test set | Metric | n |"
  rule = "|---|---|---|"
  for (c = 1; c <= columns; c++) {
    head = head " " condition[c] " |"
    rule = rule "---|"
  }
  print head "\n" rule
  for (s = 1; s <= sets; s++)
    for (m = 1; m <= metrics; m++) {
      if (!((s, metric[m]) in count)) continue
      row = "| " set[s] " | " metric[m] " | " count[s, metric[m]] " |"
      for (c = 1; c <= columns; c++) row = row " " cells[s, metric[m], condition[c]] " |"
      print row
    }
  print "\nIn %, with the change from the base and its paired 95% interval." (has_mark ? " \\* Against model-labelled answers." : "")
}
