#!/usr/bin/env bash
# The study of label-free methods in docs/results.md: `bench/views.sh charts|tabmwp|chartqa DIR [ROW...]`.
# The public sets are read from $SAMESIGHT_DATA. Running it again continues where it stopped.
set -euo pipefail
set=$1 out=$2/$1
all=(base format vote-text vote-pooled cycle)
(($# > 2)) && rows=("${@:3}") || rows=("${all[@]}")
samesight=$(realpath "${SAMESIGHT_BIN:-$(dirname "$0")/../target/release/samesight}")
base=HuggingFaceTB/SmolVLM-256M-Instruct
local=(--image-size 512 --cache-dir "$2/cache")
case $set in charts) steps=60 ;; tabmwp) steps=30 ;; chartqa) steps=9 ;; esac
training=(--steps $steps --group 16 --max-new-tokens 8 --validation none --overwrite)

if [[ ! -e $out/ready ]]; then
  case $set in
    charts)
      "$samesight" data synth --kind bar,line,pie --count 150 --seed 1 --pairs-per-image 4 --out "$out/train" --overwrite
      "$samesight" data synth --kind bar,line,pie --count 500 --seed 3 --pairs-per-image 2 --out "$out/test" --overwrite
      ;;
    tabmwp)
      "$samesight" data pairs "$SAMESIGHT_DATA/tabmwp" --per-image 4 --limit 400 --out "$out/pairs.jsonl" --overwrite
      "$samesight" data split "$out/pairs.jsonl" --test 0.52 --out "$out" --overwrite
      ;;
    chartqa)
      for split in train test; do
        "$samesight" data describe "$SAMESIGHT_DATA/chartqa" --split $split --limit 60 --replace --model $base \
          "${local[@]}" --max-new-tokens 96 --out "$out/$split.jsonl" --overwrite
      done
      ;;
  esac
  touch "$out/ready"
fi
[[ $set == charts ]] && suffix= || suffix=.jsonl

train() {
  [[ -e $model/report.html ]] || time "$samesight" train "$out/train$suffix" --model $base "${local[@]}" "${training[@]}" --out "$model" "$@"
}

for row in "${rows[@]}"; do
  model=$out/runs/$row
  case $row in
    base) model=$base ;;
    vote-*) train --method vote --voters "${row#vote-}" ;;
    cycle) train --method cycle --refresh-every $((steps / 3)) ;;
    *) train --method "$row" ;;
  esac
  "$samesight" eval "$out/test$suffix" --model "$model" "${local[@]}" --max-new-tokens 32 --out "$out/$row" >/dev/null
done

cd "$out"
for row in "${all[@]}"; do [[ -e $row/metrics.json ]] || exit 0; done
for other in "${all[@]::4}"; do "$samesight" compare "$other" cycle; done
