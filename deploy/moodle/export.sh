#!/usr/bin/env bash
# Runs the queries beside this script on Moodle's database, and writes a CSV file for each.
# docs/reference/platforms/moodle.md explains the variables.
set -euo pipefail

fail() { echo "$1" >&2 && exit 2; }

(($# >= 2)) || fail "Usage: $0 FOLDER psql|mysql|mariadb [THE CLIENT'S ARGUMENTS]"
folder=$1 && shift
: "${TABLES:=courses roster assessments extensions marks totals outcomes}"
: "${DAYS:=180}" "${PASS_PERCENT:=0}" "${TABLE_PREFIX=mdl_}"
[[ $DAYS =~ ^[0-9]{1,4}$ ]] || fail "DAYS must be a whole number below 10000."
[[ $PASS_PERCENT =~ ^[0-9]{1,2}(\.[0-9]+)?$ ]] || fail "PASS_PERCENT must be a number below 100."
[[ $TABLE_PREFIX =~ ^[A-Za-z0-9_]*$ ]] || fail "TABLE_PREFIX must be the prefix in config.php."

case ${1##*/} in
psql)
  as_csv() { PGCLIENTENCODING=UTF8 "$@" --no-psqlrc --csv --set ON_ERROR_STOP=1; }
  ;;
mysql | mariadb)
  # These write cells between tabs, with backslash escapes and no quotes.
  as_csv() {
    "$@" --batch --quick --default-character-set=utf8mb4 | LC_ALL=C sed -E \
      -e 's/"/""/g; s/\t/","/g; s/.*/"&"/' \
      -e 's/\\\\/\x01/g; s/\\[nt0]/ /g; s/\x01/\\/g'
  }
  ;;
*) fail "The client must be psql, mysql or mariadb, not $1." ;;
esac

mkdir -p "$folder"
for table in $TABLES; do
  sed "s/180 AS days/$DAYS AS days/; s/0 AS pass_percent/$PASS_PERCENT AS pass_percent/
       s/mdl_/$TABLE_PREFIX/g" "$(dirname "$0")/$table.sql" | as_csv "$@" >"$folder/$table.part"
done
# Only once every query has worked, so that a failure leaves the last whole export in place.
for table in $TABLES; do
  if (($(head -n 2 "$folder/$table.part" | wc -l) == 2)); then
    mv "$folder/$table.part" "$folder/$table.csv"
  else
    rm -f "$folder/$table".{part,csv}
  fi
done
