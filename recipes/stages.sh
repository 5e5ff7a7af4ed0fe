# shellcheck shell=bash disable=SC2086
# What the recipes' scripts share. A stage that is finished is skipped, and one that was cut off goes on.
# $LAUNCH and the lists of options are left unquoted, to be split into words.

fail() {
  echo "error: $*" >&2
  exit 1
}

[[ $# == 3 ]] || fail "usage: $0 RECIPE.toml DATA OUT; see docs/recipes.md"
recipe=$1 data=$2 out=$3
[[ -f $recipe ]] || fail "there is no recipe $recipe"
samesight=${SAMESIGHT_BIN:-samesight}
command -v "$samesight" >/dev/null || fail "cannot find $samesight; install it, or name it in SAMESIGHT_BIN"
launch=${LAUNCH:-}

# The value of a key of the recipe, or nothing.
setting() {
  sed -nE "s/^ *${1//-/[-_]} *= *(\"([^\"]*)\"|'([^']*)'|([^ #[:cntrl:]]*)).*/\2\3\4/p" "$recipe"
}

# Those of these keys that the recipe sets, as flags.
flags() {
  local key
  for key; do setting "$key" | sed "s/^/--$key=/"; done
}

model=$(setting model)
[[ -n $model ]] || fail "$recipe names no model"
loading=$(flags device dtype)
viewing="$loading $(flags image-size)"
# Every method sees the same images through the same tower.
cache=--cache-dir=$out/cache
# The base model is asked as the trained ones are, with room for a wordy reply.
asking=(--max-new-tokens=32)
[[ $(setting reasoning) != true ]] || asking=(--reasoning)
[[ -z $(setting instruction) ]] || asking+=("--instruction=$(setting instruction)")

# sized SMALL FULL: the first for a recipe on the CPU.
sized() {
  if [[ $(setting device) == cpu ]]; then echo "$1"; else echo "$2"; fi
}

# Stages are known by their names alone, so OUT serves one recipe and one value of each variable named here.
begin() {
  local settings name
  settings=$(cat "$recipe" && for name; do echo "# $name=${!name}"; done)
  mkdir -p "$out"
  [[ -e $out/recipe.toml ]] || echo "$settings" >"$out/recipe.toml"
  echo "$settings" | diff "$out/recipe.toml" - >&2 || fail "$out was begun with other settings; choose another OUT"
}

# is_due NAME RESULT: whether the stage that ends by writing RESULT is still to do.
is_due() {
  [[ ! -e $2 || -e $2.progress ]] && echo "== $1" >&2
}

# draw NAME OPTIONS...: OUT/data/NAME
draw() {
  local folder=$out/data/$1
  is_due "Drawing $1" "$folder/data.jsonl" || return 0
  "$samesight" data synth "${@:2}" --out "$folder" --overwrite
}

# generate NAME COMMAND OPTIONS...: OUT/data/NAME.jsonl
generate() {
  local file=$out/data/$1.jsonl
  is_due "Making $1" "$file" || return 0
  $launch "$samesight" data "${@:2}" --out "$file"
}

# train RUN DATA OPTIONS...: OUT/runs/RUN
train() {
  local run=$out/runs/$1 config=$recipe
  is_due "Training $1" "$run/report.html" || return 0
  if [[ ${3:-} == --method ]]; then
    # Another method would refuse the keys that only the recipe's own has.
    config=$out/control.toml
    grep -vE "^ *(${own_keys//-/[-_]}) *=" "$recipe" >"$config"
  fi
  $launch "$samesight" train "$2" --config "$config" "${@:3}" "$cache" --out "$run" --resume
  # Only resuming needs the checkpoint, which for a model trained in full is three times its size.
  rm -r "$run/checkpoints"
}

# measure SET RUNS DATA OPTIONS...: evaluates the base model and OUT/runs/RUNS/<each method>, and compares them.
measure() {
  local scores=$out/scores/$1 name weights folders=()
  for name in base $methods; do
    [[ $name == base ]] && weights=$model || weights=$out/runs/$2/$name
    folders+=("$name=$scores/$name")
    is_due "Evaluating $name on $1" "$scores/$name/report.html" || continue
    $launch "$samesight" eval "${@:3}" "${asking[@]}" "$cache" --model "$weights" --out "$scores/$name" >/dev/null
  done
  "$samesight" compare "${folders[@]}" --out "$scores" --overwrite --csv "$scores/scores.csv" >/dev/null
  measured="${measured:-} $1"
}

# transfer SET RUNS OPTIONS...: as measure, on DATA/SET if that is there.
transfer() {
  [[ -e $data/$1 ]] || return 0
  # Small print and small objects need more than the usual 1,300 tokens.
  local size
  size=$(flags image-size)
  measure "$1" "$2" "$data/$1" "${@:3}" $loading "${size:---image-size=2240}" $(sized "--limit=$test_limit" '')
}

# Says at the start which sets will be missing from the table.
expect() {
  local set
  for set; do
    [[ -e $data/$set ]] || echo "warning: there is no $data/$set, so the table will lack it" >&2
  done
}

# table METRIC...: prints and saves OUT/table.md.
table() {
  local set files=()
  for set in $measured; do files+=("$out/scores/$set/scores.csv"); done
  awk -F, -v wanted="$*" -v conditions="base $methods" -f "$(dirname "${BASH_SOURCE[0]}")/table.awk" "${files[@]}" |
    tee "$out/table.md"
}
