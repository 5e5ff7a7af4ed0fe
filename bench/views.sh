#!/usr/bin/env bash
# The study of label-free methods in docs/results.md: `bench/views.sh charts|tabmwp|chartqa DIR`.
# The public sets are read from $SAMESIGHT_DATA. Running it again continues where it stopped.
set -euo pipefail
set=$1 out=$2/$1
samesight=$(realpath "${SAMESIGHT_BIN:-$(dirname "$0")/../target/release/samesight}")
base=HuggingFaceTB/SmolVLM-256M-Instruct
local=(--image-size 512 --cache-dir "$2/cache")
[[ $set == chartqa ]] && steps=20 || steps=60
training=(--steps $steps --group 16 --max-new-tokens 8 --validation none --overwrite)

if [[ ! -e $out/ready ]]; then
  case $set in
    charts)
      "$samesight" data synth --kind bar,line,pie --count 150 --seed 1 --pairs-per-image 4 --out "$out/train" --overwrite
      "$samesight" data synth --kind bar,line,pie --count 170 --seed 2 --pairs-per-image 3 --out "$out/test" --overwrite
      ;;
    tabmwp)
      "$samesight" data pairs "$SAMESIGHT_DATA/tabmwp" --per-image 4 --limit 400 --out "$out/pairs.jsonl" --overwrite
      "$samesight" data split "$out/pairs.jsonl" --test 0.51 --out "$out" --overwrite
      ;;
    chartqa)
      for split in train test; do
        "$samesight" data describe "$SAMESIGHT_DATA/chartqa" --split $split --limit 160 --replace --model $base \
          "${local[@]}" --max-new-tokens 96 --out "$out/$split.jsonl" --overwrite
      done
      ;;
  esac
  touch "$out/ready"
fi
[[ $set == charts ]] && suffix= || suffix=.jsonl

evaluate() { "$samesight" eval "$out/test$suffix" --model "$2" "${local[@]}" --max-new-tokens 32 --out "$out/$1" >/dev/null; }
method() {
  local name=$1 run=$out/runs/$1
  shift
  [[ -e $run/report.html ]] || time "$samesight" train "$out/train$suffix" --model $base "${local[@]}" "${training[@]}" --out "$run" "$@"
  evaluate "$name" "$run"
}

evaluate base $base
method cycle --method cycle --refresh-every 20
method format --method format
method vote-pooled --method vote
method vote-text --method vote --voters text

cd "$out"
for other in base format vote-pooled; do "$samesight" compare $other cycle; done
"$samesight" compare base format vote-text vote-pooled cycle
