#!/usr/bin/env bash
# ConVLM from COCO to the final table: `recipes/convlm.sh RECIPE.toml DATA OUT`. Run it again to continue.
# docs/recipes.md has the folders that DATA holds, and the variables.
# shellcheck disable=SC2086
set -euo pipefail
source "$(dirname "$0")/stages.sh"

images=${LIMIT:-$(sized 40 5000)}
test_limit=${TEST_LIMIT:-$(sized 30 1000)}
proposer=${PROPOSER:-$(sized rules "$model")}
endpoint=${ENDPOINT:-}
methods=${METHODS:-convlm accuracy format}
own_keys='gamma|pairing|consistency'

options_of() {
  case $1 in
    convlm) ;;
    group) echo --pairing group ;;
    accuracy | format | random) echo --method "$1" ;;
    *) fail "METHODS has $1; choose from convlm, group, accuracy, format and random" ;;
  esac
}

# pairs NAME SPLIT IMAGES PROPOSER
pairs() {
  local coco=(pairs "$data/coco" --split "$2" --limit "$3")
  if [[ $4 == rules ]]; then
    launch='' generate "$1" "${coco[@]}"
  elif [[ -n $endpoint ]]; then
    launch='' generate "$1" "${coco[@]}" --model "$4" --endpoint "$endpoint"
  else
    generate "$1" "${coco[@]}" --model "$4" $viewing "$cache"
  fi
}

for method in $methods; do options_of "$method" >/dev/null; done
[[ -d $data/coco ]] || fail "there is no $data/coco, with COCO 2017's annotations/, train2017/ and val2017/"
[[ -z $endpoint || -n ${PROPOSER:-} ]] || fail "ENDPOINT needs PROPOSER, the name of the model there"
expect vstar infovqa
begin images test_limit proposer endpoint

pairs train train2017 "$images" "$proposer"

# ConVBench is not public. These stand in for it.
draw scenes --kind scene --count "$test_limit" --seed 2
pairs coco val2017 "$test_limit" rules
# A model's own pairs would test it against its own answers.
[[ $proposer == rules || $proposer == "$model" ]] || pairs proposed val2017 "$test_limit" "$proposer"

for method in $methods; do
  train "coco/$method" "$out/data/train.jsonl" $(options_of "$method")
done

measure coco coco "$out/data/coco.jsonl" $viewing
measure scenes coco "$out/data/scenes" --views image $viewing
[[ ! -e $out/data/proposed.jsonl ]] || measure proposed coco "$out/data/proposed.jsonl" $viewing
transfer vstar coco --format vstar
transfer infovqa coco --format infovqa --split val

table logical_consistency robust_accuracy accuracy vstar_accuracy anls
