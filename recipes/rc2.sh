#!/usr/bin/env bash
# R-C2 from the public benchmarks to the final table: `recipes/rc2.sh RECIPE.toml DATA OUT`. Run it again to continue.
# docs/recipes.md has the folders that DATA holds, and the variables.
# shellcheck disable=SC2086
set -euo pipefail
source "$(dirname "$0")/stages.sh"

# What 100 steps of 256 records can use, and 500 more to validate on.
records=${LIMIT:-$(sized 32 26100)}
test_limit=${TEST_LIMIT:-$(sized 32 10000)}
description_tokens=$(sized 48 768)
sets=${SETS:-$(sized chartqa 'chartqa scienceqa docvqa infovqa aokvqa shop')}
methods=${METHODS:-$(sized 'rc2 vote format' 'rc2 vote vote-text format')}
own_keys='paths|backward|no-filter|samples|drafts|variants|gold-candidates|disagree-share|refresh-every|writer[a-z_-]*'

options_of() {
  case $1 in
    rc2) ;;
    single | cross) echo --paths "$1" ;;
    vote | format | random) echo --method "$1" ;;
    vote-text) echo --method vote --voters text ;;
    *) fail "METHODS has $1; choose from rc2, single, cross, vote, vote-text, format and random" ;;
  esac
}

# describe NAME SET SPLIT RECORDS: the base model writes the text views that the set lacks.
describe() {
  generate "$1" describe "$data/$2" --format "$2" --split "$3" --limit "$4" --skip-bad \
    --model "$model" $viewing "$cache" --max-new-tokens "$description_tokens"
}

for method in $methods; do options_of "$method" >/dev/null; done
for set in $sets; do
  [[ $set == shop || -e $data/$set ]] || fail "there is no $data/$set; add it, or leave it out of SETS"
done
# The models of the first set are also measured on those that have nothing to train on.
read -r first _ <<<"$sets"
transfers=${TRANSFER-$(sized '' 'mathvista vstar')}
expect $transfers
begin records test_limit first

for set in $sets; do
  training=$out/data/$set-train.jsonl testing=$out/data/$set-test.jsonl
  if [[ $set == shop ]]; then
    # The paper's multiple-choice form of VisualWebArena is not public. Drawn shop pages stand in for it.
    draw shop-train --kind shop --count $(((records + 1) / 2)) --seed 1
    draw shop-test --kind shop --count $(((test_limit + 1) / 2)) --seed 2
    training=$out/data/shop-train testing=$out/data/shop-test
  else
    # The others withhold their test answers.
    [[ $set == chartqa || $set == scienceqa ]] && split=test || split=val
    describe "$set-train" "$set" train "$records"
    describe "$set-test" "$set" $split "$test_limit"
  fi
  for method in $methods; do
    train "$set/$method" "$training" $(options_of "$method")
  done
  measure "$set" "$set" "$testing" --skip-bad $viewing
done

if [[ $transfers == *mathvista* && -e $data/mathvista ]]; then
  describe mathvista mathvista testmini "$test_limit"
  measure mathvista "$first" "$out/data/mathvista.jsonl" $viewing
fi
[[ $transfers != *vstar* ]] || transfer vstar "$first" --format vstar

table text_accuracy image_accuracy consistency_ratio relaxed_accuracy anls mathvista_accuracy vstar_accuracy
