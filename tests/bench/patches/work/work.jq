# Builds, prints, parses and groups records, for $rounds rounds.
reduce range($rounds) as $round (0;
  . + ([range(500) | {id: ., name: "user\((. * $round) % 89)", tags: [. % 3, . % 7]}]
       | tojson | fromjson | group_by(.name) | map(map(.tags | add) | max) | add))
