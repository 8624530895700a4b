#!/usr/bin/env bash
# Train every row of a paper's table on DATA, then compare them on its test split.
# Run it again to resume.
#
#   launch/table.sh TABLE DATA OUTPUT [SECTION.KEY=VALUE...]
#
# TABLE   slgen-2, slgen-3, slgen-4   a table of Zhang et al. 2020
#         slgen                       all three
#         abs                         Table 1 of Takase et al. 2016
#         NAME,NAME,...               any configs and methods, tested against the first
# EPOCHS  trains every row for exactly this many epochs. Default: each config's train.epochs.
# SEEDS   such as "0 1 2". Default: 0.
set -euo pipefail
[ $# -ge 3 ] || { sed -n '2,12s/^# \{0,1\}//p' "$0" >&2; exit 2; }
table=$1 data=$2 output=$3
shift 3

variants=slgen_int_max,slgen_rep_relu,slgen_rep_max
ablations=slgen_no_deep,slgen_no_wide,slgen_tfidf,slgen_adg,slgen_tfidf_adg
baselines=bilstm_gnn,hierarchical_attention,hierarchical,abs_document
methods=prefix,textrank,lexrank,lsa,sumbasic
protocol=full name=$table every_feature= as_published="--no-fact-check --measure rouge1.recall"
case $table in
  slgen-2) rows=slgen,$variants ;;
  slgen-3) rows=slgen,$ablations ;;
  slgen-4) rows=slgen,$baselines,$methods ;;
  slgen) rows=slgen,$variants,$ablations,$baselines,$methods ;;
  abs) rows=abs,abs_amr,abs_amr_no_attention,prefix protocol=gigaword ;;
  *) rows=$table name=table as_published= ;;
esac
IFS=, read -ra rows <<<"$rows"
is_method() { [[ ,$methods, == *,$1,* ]]; }

configs=() settings=() preparation=()
for row in "${rows[@]}"; do
  is_method "$row" || configs+=(--config "$row")
done
# SLGen's three tables use the same records, with every feature, so that they can reuse runs.
if [[ $name == slgen* || ${#configs[@]} == 0 ]]; then
  configs=(--config slgen --config slgen_tfidf_adg --config bilstm_gnn) every_feature=yes
fi
for setting in "$@" ${EPOCHS:+train.epochs=$EPOCHS train.patience=$EPOCHS}; do
  settings+=(--set "$setting")
  [[ $every_feature && $setting == model.* ]] || preparation+=(--set "$setting")
done
hlgen prepare "${configs[@]}" --data "$data" --output "$output/records" --keep-outdated \
  ${preparation[@]+"${preparation[@]}"} >&2
# Data with no test split fails here, and not after the training.
hlgen decode --model prefix --input "$output/records" >/dev/null 2>&1 || [ $? = 1 ] ||
  { echo "Error: $data has no test split to compare on: add one." >&2; exit 2; }

models=()
for row in "${rows[@]}"; do
  if is_method "$row"; then
    models+=(--model "$row")
    continue
  fi
  for seed in ${SEEDS:-0}; do
    run=$output/$(basename "$row" .py)-seed$seed
    base=()
    [[ $table != abs || $row == abs ]] || base=(--init-from "$output/abs-seed$seed")
    hlgen train --config "$row" --data "$output/records" --workdir "$run" --set "train.seed=$seed" \
      ${settings[@]+"${settings[@]}"} ${base[@]+"${base[@]}"} >&2
    models+=(--model "$run")
  done
done

hlgen compare --data "$output/records" "${models[@]}" --protocol "$protocol" $as_published \
  --output "$output/$name.md" --output "$output/$name.tex" --output "$output/$name.json"
