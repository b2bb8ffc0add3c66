openapi: 3.1.0
info:
  title: Emberline
  version: "1"
  description: |
    Stores profiles and answers questions about them.

    A parameter that an endpoint does not list is an error, and one with an empty value counts as absent.
    Sums are exact and can pass 2^64; they have a fraction only where folded text had decimal weights.
    In every string, control characters and bytes that are not UTF-8 are spelled `\xNN`.

    The server also has routes of Pyroscope's protocol: /ingest, /pyroscope/ingest, /push.v1.PusherService/Push and
    /querier.v1.QuerierService/. docs/reference/pyroscope-api.md and schema/pyroscope.proto describe them.
  license: { name: MIT, identifier: MIT }

# A server with no tokens needs neither. docs/guides/secure-the-server.md says which token may do what.
security: [{ bearer: [] }, { basic: [] }, {}]

paths:
  /api/v1/profiles:
    post:
      summary: Store a profile of any supported format, gzipped or not
      description: The format is recognised by content. Parameters override what the file says.
      parameters:
        - name: Emberline-Sent
          in: header
          description: The time of this attempt in Unix milliseconds, by the clock that dated the file. It corrects a wrong one.
          schema: { type: integer }
        - name: Emberline-Probes
          in: header
          description: An agent sends it, with any value, to get a `Receipt` of schema/upload.proto in place of this reply.
          schema: { type: string }
        - name: Idempotency-Key
          in: header
          description: Any text. A file with no date, or one sent with `from=now`, counts once for each key.
          schema: { type: string }
        - { name: service, in: query, description: Required for all but native uploads., schema: { type: string } }
        - name: labels
          in: query
          description: '`key=value,key="value, quoted"`'
          schema: { type: string }
        - { name: from, in: query, description: When the profile's span starts., schema: { type: string } }
        - { name: until, in: query, description: When it ends., schema: { type: string } }
        - { name: shift, in: query, description: "Moves the file's own date, as by `-365d`.", schema: { type: string } }
        - name: metric
          in: query
          description: What the numbers are. For pprof, a name for each sample type, separated by commas.
          schema: { type: string }
        - { name: unit, in: query, description: What they are measured in., schema: { type: string } }
        - { name: rate, in: query, description: Samples or ticks a second., schema: { type: number } }
        - name: aggregation
          in: query
          description: How they combine over time.
          schema: { type: string, enum: [sum, average, latest] }
        - name: binary
          in: query
          description: '`NAME:BUILD_ID,...` for modules that the file gives no build id, so that debug files name them.'
          schema: { type: string }
        - $ref: "#/components/parameters/format"
      requestBody:
        required: true
        content: { "*/*": {} }
      responses:
        "200":
          description: The profile is on disk.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Receipt" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/services:
    get:
      summary: The services that have data in the selection
      parameters:
        - $ref: "#/components/parameters/anyService"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted by name.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Services" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/services/{service}:
    delete:
      summary: Remove a service and all its profiles
      description: A later upload under the same name starts a new service. Debug files stay.
      parameters:
        - { name: service, in: path, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: It is gone for good. Its space comes back in the background.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Deleted" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/labels:
    get:
      summary: The label keys in the selection
      parameters:
        - $ref: "#/components/parameters/anyService"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Labels" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/labels/{name}:
    get:
      summary: The values of one label in the selection
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/anyService"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted.
          content:
            application/json: { schema: { $ref: "#/components/schemas/LabelValues" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/flamegraph:
    get:
      summary: The merged call tree
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/invert"
        - $ref: "#/components/parameters/fold"
        - $ref: "#/components/parameters/zoom"
        - $ref: "#/components/parameters/skipCallees"
        - $ref: "#/components/parameters/maxCallees"
        - $ref: "#/components/parameters/searchTree"
      responses:
        "200":
          description: The paths whose total is not zero, in columns.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Flamegraph" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/top:
    get:
      summary: Functions, ranked
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: limit
          in: query
          description: The default for text is 20.
          schema: { type: integer, minimum: 1, default: 100 }
        - { name: sort, in: query, schema: { enum: [self, total, calls], default: self } }
        - name: search
          in: query
          description: Keeps the functions whose name or short name holds this text, in any case.
          schema: { type: string }
      responses:
        "200":
          description: Largest first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Top" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/function:
    get:
      summary: One function's callers, callees and source lines
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: name
          in: query
          required: true
          description: A function's name or short name.
          schema: { type: string }
      responses:
        "200":
          description: Largest first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Function" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/timeline:
    get:
      summary: The metric over time
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: step
          in: query
          description: >
            Seconds, or a duration such as `500ms` or `1h30m`. The default is a round step that gives at most
            about 300 points and is no shorter than the usual upload's span.
          schema: { type: string }
        - { name: by, in: query, description: "Label keys, separated by commas.", schema: { type: string } }
        - name: function
          in: query
          description: Counts only the paths that hold this function.
          schema: { type: string }
        - name: process_time
          in: query
          description: Adds `process_time` to a reply in JSON.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: The points add up to the total.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Timeline" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/latency:
    get:
      summary: How long one function's calls took
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: function
          in: query
          required: true
          description: A function's name or short name.
          schema: { type: string }
      responses:
        "200":
          description: Merged over every path that ends in the function.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Latency" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/values:
    get:
      summary: Value profiles
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: site
          in: query
          description: Keeps the sites with this name, this operation (`memcpy`), or this place (`json.c:41`).
          schema: { type: string }
        - name: function
          in: query
          description: Keeps what was recorded in this function or below it.
          schema: { type: string }
        - name: limit
          in: query
          description: How many values, and how many callers, to list for each site.
          schema: { type: integer, minimum: 1, default: 20 }
        - name: max_sites
          in: query
          description: How many of the sites that have a location to keep. The default for text is 10.
          schema: { type: integer, minimum: 1, default: 100 }
      responses:
        "200":
          description: The sites that the source names, by name; then those with a location, largest first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Values" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/compare:
    get:
      summary: What changed between a base and the selection, and why
      description: It needs one of the base_ parameters. docs/guides/compare.md says what the answers mean.
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/baseService"
        - $ref: "#/components/parameters/baseFrom"
        - $ref: "#/components/parameters/baseUntil"
        - $ref: "#/components/parameters/baseMatch"
        - $ref: "#/components/parameters/basis"
        - $ref: "#/components/parameters/per"
        - name: limit
          in: query
          description: For each list. The default for text is 15.
          schema: { type: integer, minimum: 1, default: 50 }
        - name: fail_above
          in: query
          description: Asks for a verdict on whether the total or any origin costs this much more, such as `10%`. At least `2%`.
          schema: { type: string }
      responses:
        "200":
          description: Too little data is an answer, not an error.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Comparison" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/compare/flamegraph:
    get:
      summary: The call tree of both sides
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/baseService"
        - $ref: "#/components/parameters/baseFrom"
        - $ref: "#/components/parameters/baseUntil"
        - $ref: "#/components/parameters/baseMatch"
        - $ref: "#/components/parameters/basis"
        - $ref: "#/components/parameters/per"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/invert"
        - $ref: "#/components/parameters/fold"
        - $ref: "#/components/parameters/zoom"
        - $ref: "#/components/parameters/skipCallees"
        - $ref: "#/components/parameters/maxCallees"
        - $ref: "#/components/parameters/searchTree"
      responses:
        "200":
          description: Nodes are kept by their totals on both sides together.
          content:
            application/json: { schema: { $ref: "#/components/schemas/DifferentialFlamegraph" } }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/compare/values:
    get:
      summary: The value sites on both sides, ranked by how far their values moved
      description: The ranking is that of `values` in /compare, but no change is tested for significance.
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/baseService"
        - $ref: "#/components/parameters/baseFrom"
        - $ref: "#/components/parameters/baseUntil"
        - $ref: "#/components/parameters/baseMatch"
        - $ref: "#/components/parameters/basis"
        - name: function
          in: query
          description: Keeps what was recorded in this function or below it. 404 if the current side has no such function.
          schema: { type: string }
        - name: limit
          in: query
          description: How many values to list for each site.
          schema: { type: integer, minimum: 1, default: 20 }
        - { name: max_sites, in: query, schema: { type: integer, minimum: 1, default: 100 } }
      responses:
        "200":
          description: The sites that both sides have, the largest change first.
          content:
            application/json: { schema: { $ref: "#/components/schemas/ValueComparison" } }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/deploys:
    get:
      summary: When `version` or `build` changed, and the sides to compare
      description: All the data before `until` is taken into account; `from` only shortens the list.
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: limit
          in: query
          description: How many of the latest to list.
          schema: { type: integer, minimum: 1, default: 12 }
      responses:
        "200":
          description: In order of time.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Deploys" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/outliers:
    get:
      summary: The hosts, or values of other labels, that are unlike the rest
      description: docs/reference/outliers.md gives the method.
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
        - name: by
          in: query
          description: Label keys, separated by commas. Series that have none of them are left out.
          schema: { type: string, default: host }
        - { name: limit, in: query, description: For each list., schema: { type: integer, minimum: 1, default: 50 } }
      responses:
        "200":
          description: Too little data is an answer, not an error.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Outliers" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/overhead:
    get:
      summary: What counting calls and collecting cost a service, and what would cut the first
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: An estimate, from the agents' own figures.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Overhead" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/export:
    get:
      summary: The whole selection as a file
      description: The formats `pprof` and `llvm-sample` refuse `invert` and `fold`.
      parameters:
        - $ref: "#/components/parameters/service"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/match"
        - name: format
          in: query
          schema: { enum: [folded, pprof, speedscope, svg, llvm-sample], default: folded }
        - name: module
          in: query
          description: For `llvm-sample`, the file name of a library or program. The default is the only program.
          schema: { type: string }
        - $ref: "#/components/parameters/invert"
        - $ref: "#/components/parameters/fold"
        - name: search
          in: query
          description: Keeps only the paths that hold a function with this text in its name. Not for `llvm-sample`.
          schema: { type: string }
      responses:
        "200":
          description: >
            `folded` is one `root;child;leaf VALUE` line for each path that has a value of its own. `pprof` is a
            gzipped profile.proto, `speedscope` is that viewer's JSON, and `svg` is a standalone flame graph.
            `llvm-sample` is text for clang's `-fprofile-sample-use`.
          headers:
            Content-Disposition: { description: Names the file., schema: { type: string } }
          content: { text/plain: {}, application/octet-stream: {}, application/json: {}, image/svg+xml: {} }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/symbols:
    get:
      summary: The debug files that the server has
      parameters:
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted by name.
          content:
            application/json: { schema: { $ref: "#/components/schemas/DebugFiles" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Index and store a debug file
      description: >
        The body is an ELF program, library or debug file with a build id. It replaces the one stored for that
        build, unless that has a higher level, or the same level and more functions.
      parameters:
        - { name: name, in: query, description: What to list it as., schema: { type: string, maxLength: 255 } }
        - name: supplement_at
          in: query
          description: The size of the file, if its dwz supplement follows it in the body.
          schema: { type: integer, minimum: 1 }
        - $ref: "#/components/parameters/format"
      requestBody:
        required: true
        content: { "*/*": {} }
      responses:
        "200":
          description: The file that the server now has for the build is on disk.
          content:
            application/json: { schema: { $ref: "#/components/schemas/DebugFileReceipt" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/symbols/{build_id}:
    get:
      summary: The debug file of one build; 404 if there is none
      parameters:
        - { name: build_id, in: path, required: true, schema: { type: string, pattern: "^([0-9a-f]{2})+$" } }
        - name: at_least
          in: query
          description: A file of a lower level gets 404 too.
          schema: { enum: [symbols, lines, dwarf], default: symbols }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The server has it.
          content:
            application/json: { schema: { $ref: "#/components/schemas/DebugFile" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/probes:
    get:
      summary: The probes that are in force, and what each process has made of them
      parameters:
        - $ref: "#/components/parameters/anyService"
        - name: limit
          in: query
          description: How many processes to list in each state of each probe.
          schema: { type: integer, minimum: 1, default: 10 }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Sorted by service and function.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Probes" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }
    post:
      summary: Have a service's processes count a function, and record its values
      description: >
        It needs the admin token. Each field may be a parameter or be in the body, and `function` must be in one of them.
        If a probe in force has the same service, match, function and values, it keeps its id and gets the new end.
      parameters:
        - $ref: "#/components/parameters/service"
        - { name: match, in: query, description: Matchers on the labels of whole processes., schema: { type: string } }
        - name: function
          in: query
          description: A short or full name, with `*` as a wildcard and perhaps `libfoo.so:` in front.
          schema: { type: string, maxLength: 1024 }
        - name: values
          in: query
          description: Up to 8, such as `arg1;ret;c->argc`. A server with no tokens refuses them.
          schema: { type: string }
        - { name: until, in: query, description: "When it ends, within 24 hours.", schema: { type: string } }
        - { name: for, in: query, description: "Or how long it lasts.", schema: { type: string, default: 15m } }
        - $ref: "#/components/parameters/format"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                service: { type: string }
                match: { type: string }
                function: { type: string }
                values: { type: array, items: { type: string } }
                until: { type: [string, number] }
                for: { type: [string, number] }
      responses:
        "200":
          description: It is on disk. Each matching process gets it when it next uploads.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Probe" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }
    delete:
      summary: End a probe
      parameters:
        - { name: id, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Each process drops it when it next uploads.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Deleted" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/probes/{id}:
    delete:
      summary: End a probe
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Each process drops it when it next uploads.
          content:
            application/json: { schema: { $ref: "#/components/schemas/Deleted" } }
            text/plain: {}
        default: { $ref: "#/components/responses/Error" }

  /api/v1/openapi.yaml:
    get:
      summary: This document
      responses:
        "200": { description: OpenAPI 3.1., content: { application/yaml: {} } }

  /healthz:
    get:
      summary: Whether the database answers and is whole
      responses:
        "200": { description: "`ok`; or `damaged`, where servers share the database.", content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Error" }

  /metrics:
    get:
      summary: The server's own counters, for Prometheus
      responses:
        "200": { description: docs/reference/monitoring.md lists them., content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    basic: { type: http, scheme: basic, description: The password is the token. }
  parameters:
    service:
      name: service
      in: query
      description: May be left out while the server holds only one.
      schema: { type: string }
    anyService:
      name: service
      in: query
      description: The default is every service.
      schema: { type: string }
    metric:
      name: metric
      in: query
      description: The default is the service's `default_metric`.
      schema: { type: string }
    from:
      name: from
      in: query
      description: >
        Keeps the profiles that start at or after this time: Unix seconds, RFC 3339, `now` or `now-1h`.
      schema: { type: string }
    until:
      name: until
      in: query
      description: Keeps the profiles that start before this time.
      schema: { type: string }
    match:
      name: match
      in: query
      description: Prometheus matchers, such as `env="prod",host=~"web-.*"`.
      schema: { type: string }
    baseService: { name: base_service, in: query, description: The default is `service`., schema: { type: string } }
    baseFrom:
      name: base_from
      in: query
      description: With neither this nor base_until, the base has the selection's range.
      schema: { type: string }
    baseUntil: { name: base_until, in: query, schema: { type: string } }
    baseMatch:
      name: base_match
      in: query
      description: The default is `match`. `{}` matches everything.
      schema: { type: string }
    basis:
      name: basis
      in: query
      description: Divides by whole runs, or by seconds. The default is by runs where both sides consist of them. `per` wins.
      schema: { enum: [run, second] }
    per:
      name: per
      in: query
      description: A counted function or scope, by whose calls all costs are divided.
      schema: { type: string }
    maxNodes:
      name: max_nodes
      in: query
      description: Keeps the nodes with the largest totals, the root included. The default for text is 60.
      schema: { type: integer, minimum: 1, default: 8192 }
    invert:
      name: invert
      in: query
      description: Paths start at the function that has the value, and go out through its callers. They have no calls.
      schema: { type: boolean, default: false }
    fold:
      name: fold
      in: query
      description: Folds recursion, as far as that keeps each function's self and total.
      schema: { type: boolean, default: false }
    zoom:
      name: zoom
      in: query
      description: >
        A node's id. Spends max_nodes on it and what is below it, and adds the nodes above it. If the selection has no
        such node, the reply has only the root.
      schema: { type: string }
    skipCallees:
      name: skip_callees
      in: query
      description: Leaves out so many callees of the zoomed node, or of the root. They go by size, the largest first, and then by name.
      schema: { type: integer, minimum: 0, default: 0 }
    maxCallees:
      name: max_callees
      in: query
      description: Leaves out all but so many of the callees after those.
      schema: { type: integer, minimum: 1 }
    searchTree:
      name: search
      in: query
      description: Says where the functions are whose names hold this text, in any case. Not with `format=text`.
      schema: { type: string }
    format:
      name: format
      in: query
      description: "`text` is an aligned table for terminals."
      schema: { enum: [json, text], default: json }

  responses:
    Error:
      description: "A 4xx or 5xx. With `Accept: text/plain` the body is the message alone."
      content:
        application/json: { schema: { $ref: "#/components/schemas/Error" } }
        text/plain: {}

  schemas:
    Aggregation:
      description: >-
        How values combine over time. They add; or are a gauge's, and average; or count from the start of the
        process, and only its latest upload counts.
      enum: [sum, average, latest]

    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              enum:
                - invalid_parameter
                - invalid_profile
                - invalid_debug_file
                - ambiguous
                - unauthorized
                - forbidden
                - not_found
                - method_not_allowed
                - conflict
                - too_large
                - too_old
                - too_new
                - unsupported
                - too_costly
                - cancelled
                - internal
                - damaged
                - unavailable
                - storage_full
            message: { type: string, description: The cause and the fix. }

    Calls:
      type: [integer, "null"]
      description: Null where calls are not counted.

    HasUncounted:
      type: boolean
      description: >-
        Some function's counts are partial. What it called or recorded meanwhile is under its nearest counted caller, so a
        count by caller or by path may include that.
    Partial:
      type: boolean
      description: >
        A function that this count depends on went uncounted for some of the time, or in some of the processes. The
        true count may be higher.
    Patched:
      type: boolean
      description: >
        Some function is counted by patching. Its calls are not on the paths of its time, so only the function has a
        count. In the metric `calls`, a caller is then the nearest counted one, or `[any caller]`.
        False where calls are not read: for a gauge, an inverted tree, or a timeline of time.
    CallsEstimate:
      type: integer
      description: >
        The probable true count, and the ends of its 95% interval. All three are present if `calls` is partial and there
        is enough to go by. `calls_low` is never under `calls`.
    PerCall:
      type: [number, "null"]
      description: >
        Only for a patched function: the mean `cpu` or `wall` time of an outermost call, by the estimate if there is one.
        If `outermost_calls` is null, the mean is over all calls. Null for other metrics, and with no time or no usable count.

    Estimated:
      type: boolean
      description: The metric is one of the heap's, whose values are estimated from samples.
    Interval:
      type: [array, "null"]
      description: >
        [low, high]: the 95% interval of the value beside it. Present only if the metric is `estimated`. Null if the value
        is 0, or some of it came with no variance, as an imported profile does.
      prefixItems: [{ type: number }, { type: number }]
      minItems: 2
      maxItems: 2

    CountedTotal:
      type: [number, "null"]
      description: >
        The part of `total` that `calls` accounts for, so that the cost of a call is counted_total / calls, or
        for a function counted_total / outermost_calls. It leaves out the paths on which the function was only
        sampled or inlined. Null where `calls` is null or partial, and at a node that `fold` has folded calls onto.

    DisplayName:
      type: string
      description: >
        The short name, with just enough of the full one to tell it from other functions in the selection. Where
        none is needed it is left out.
      examples: [sum<int>, "sum(char const*, …)"]

    PrunedCallees:
      type: object
      description: >
        A row for each node that has lost callees to max_nodes. A size is a total with negative values taken as
        positive; in a comparison, that of both sides together.
      required: [node, count, size, matched]
      properties:
        node: { type: array, items: { type: integer } }
        count: { type: array, items: { type: integer } }
        size: { type: array, items: { type: number } }
        matched: { type: array, items: { type: number }, description: The part of the size on paths that have a match of `search` below the node. }

    CalleeCount:
      type: integer
      description: With skip_callees or max_callees, how many callees there are to choose from.

    Matches:
      type: object
      description: >
        With `search`, the frames that match, pruned or not, but for a function's calls of itself. Those below no other
        come first, and then the larger. It lists max_nodes of them at most.
      required: [count, id, node]
      properties:
        count: { type: integer }
        id: { type: array, items: { type: string } }
        node: { type: array, items: { type: integer }, description: "Its node, or if it was pruned, the nearest above it." }

    Inlined:
      type: boolean
      description: It appears only as a call that the compiler inlined.

    Deleted:
      type: object
      required: [deleted]
      properties:
        deleted: { type: string }

    Probe:
      type: object
      required: [id, service, match, function, values, until]
      properties:
        id: { type: string }
        service: { type: string }
        match: { type: string }
        function: { type: string }
        values: { type: array, items: { type: string } }
        until: { type: number, description: In Unix seconds. }

    ProbeState:
      enum: [waiting, exact, bursts, not_found, unpatchable, unreadable, not_allowed]
      description: docs/guides/probes.md says what each means.

    ProbedProcess:
      type: object
      required: [host, pid, program, state, detail, ended, reported_ms]
      properties:
        host: { type: string }
        pid: { type: [integer, "null"], description: Null for the brief processes of a program. }
        program: { type: string }
        state: { $ref: "#/components/schemas/ProbeState" }
        detail: { type: string, description: "The reason, near names, or the setting to change. May be empty." }
        ended: { type: boolean, description: It has sent its last upload. }
        reported_ms: { type: integer, description: When the server heard this. }

    ListedProbe:
      allOf:
        - $ref: "#/components/schemas/Probe"
        - type: object
          required: [states, processes, capped]
          properties:
            states:
              type: array
              description: How many processes are in each state that has any.
              items:
                type: object
                required: [state, running, ended]
                properties:
                  state: { $ref: "#/components/schemas/ProbeState" }
                  running: { type: integer }
                  ended: { type: integer }
            processes: { type: array, items: { $ref: "#/components/schemas/ProbedProcess" } }
            capped: { type: boolean, description: "10,000 processes have answered. Any more are left out of `states`." }

    Probes:
      type: object
      required: [takes_values, probes]
      properties:
        takes_values: { type: boolean, description: False on a server with no tokens. }
        probes: { type: array, items: { $ref: "#/components/schemas/ListedProbe" } }

    DebugFile:
      type: object
      required: [build_id, name, level, functions, size_bytes, stored_ms]
      properties:
        build_id: { type: string }
        name: { type: string }
        level:
          enum: [symbols, lines, dwarf]
          description: Names; those and source lines; those and inlined calls.
        functions: { type: integer, description: In its symbol table. }
        size_bytes: { type: integer, description: "Of its index, which is all that is kept." }
        stored_ms: { type: integer }

    DebugFiles:
      type: object
      required: [files]
      properties:
        files: { type: array, items: { $ref: "#/components/schemas/DebugFile" } }

    DebugFileReceipt:
      allOf:
        - $ref: "#/components/schemas/DebugFile"
        - type: object
          required: [stored, warnings]
          properties:
            stored: { type: boolean, description: "False if the server kept a better file, which this describes." }
            warnings: { type: array, items: { type: string } }

    Receipt:
      type: object
      required: [id, url, service, metrics, duplicate, warnings]
      properties:
        id: { type: string, pattern: "^[0-9a-f]{32}$" }
        url: { type: string, description: A dashboard link that shows the profile. }
        service: { type: string }
        metrics: { type: array, items: { type: string }, description: "The names of the profile's metrics, sorted." }
        duplicate: { type: boolean, description: "It was already stored, and was not counted again." }
        warnings: { type: array, items: { type: string } }

    Services:
      type: object
      required: [services]
      properties:
        services: { type: array, items: { $ref: "#/components/schemas/Service" } }

    Service:
      type: object
      required: [name, default_metric, metrics, from_ms, until_ms, all_from_ms, all_until_ms, interval_ms, live_until_ms, damaged, uploads, process_ns, health]
      properties:
        name: { type: string }
        default_metric: { type: string, description: "`cpu` if it has that or no metric, else its first." }
        metrics:
          type: array
          items:
            type: object
            required: [name, unit, aggregation]
            properties:
              name: { type: string }
              unit: { type: string }
              aggregation: { $ref: "#/components/schemas/Aggregation" }
        from_ms: { type: integer }
        until_ms: { type: integer, description: "With from_ms, a half-open range that holds its data, stray dates aside." }
        all_from_ms: { type: integer }
        all_until_ms: { type: integer, description: The same with the stray dates. }
        interval_ms: { type: integer, description: "How often it uploads, by its latest uploads; 0 if they are files that come at no regular pace." }
        live_until_ms: { type: integer, description: "It counts as live until then, by the clock in the reply's header Emberline-Sent; 0 with no interval." }
        damaged: { type: boolean, description: Some of it cannot be read. The other fields are then of a part. }
        uploads: { type: integer }
        process_ns: { type: integer, description: The sum of the spans of the uploads that have the default metric. }
        health:
          type: object
          required: [overhead_ns, truncated_calls, lost_timings, lost_values, lost_uploads, cpu_samples]
          properties:
            overhead_ns: { type: integer }
            truncated_calls: { type: integer }
            lost_timings: { type: integer }
            lost_values: { type: integer }
            lost_uploads: { type: integer }
            cpu_samples: { type: integer, description: How many stacks the CPU timers took. }

    Labels:
      type: object
      required: [labels]
      properties:
        labels: { type: array, items: { type: string } }

    LabelValues:
      type: object
      required: [name, values]
      properties:
        name: { type: string }
        values: { type: array, items: { type: string } }

    Selection:
      type: object
      required: [service, metric, unit, aggregation, total, estimated, partial, has_uncounted, patched]
      properties:
        service: { type: string }
        metric: { type: string }
        unit: { type: string, examples: [ns, count, bytes] }
        aggregation: { $ref: "#/components/schemas/Aggregation" }
        total: { type: number }
        estimated: { $ref: "#/components/schemas/Estimated" }
        total_interval: { $ref: "#/components/schemas/Interval" }
        partial: { type: boolean, description: "The metric counts calls, and some function's are partial." }
        has_uncounted: { $ref: "#/components/schemas/HasUncounted" }
        patched: { $ref: "#/components/schemas/Patched" }

    FunctionRow:
      type: object
      required: [name, short_name, module, self, total, calls, outermost_calls, partial, counted_total, inlined]
      properties:
        name: { type: string }
        short_name: { type: string, description: "With no templates, parameters or return type." }
        display_name: { $ref: "#/components/schemas/DisplayName" }
        module: { type: string, description: "The file name of its executable or library, or empty. Of several in the selection, the first by name." }
        self: { type: number }
        total: { type: number, description: "The value of the paths that hold it, each once." }
        self_interval: { $ref: "#/components/schemas/Interval" }
        total_interval: { $ref: "#/components/schemas/Interval" }
        calls: { $ref: "#/components/schemas/Calls" }
        partial: { $ref: "#/components/schemas/Partial" }
        counted_total: { $ref: "#/components/schemas/CountedTotal" }
        outermost_calls:
          type: [integer, "null"]
          description: The calls that were not within another of its own. Null too if it recurses and was counted with no path.
        calls_estimate: { $ref: "#/components/schemas/CallsEstimate" }
        calls_low: { $ref: "#/components/schemas/CallsEstimate" }
        calls_high: { $ref: "#/components/schemas/CallsEstimate" }
        per_call: { $ref: "#/components/schemas/PerCall" }
        inlined: { $ref: "#/components/schemas/Inlined" }

    Neighbour:
      type: object
      required: [name, short_name, total, calls, partial, inlined]
      properties:
        name: { type: string }
        short_name: { type: string }
        display_name: { $ref: "#/components/schemas/DisplayName" }
        total: { type: number, description: "The value of the paths that hold this call, each once." }
        total_interval: { $ref: "#/components/schemas/Interval" }
        calls: { $ref: "#/components/schemas/Calls" }
        partial: { $ref: "#/components/schemas/Partial" }
        inlined: { $ref: "#/components/schemas/Inlined" }

    FunctionColumns:
      type: object
      required: [name, short_name, display_name, module]
      properties:
        name: { type: array, items: { type: string } }
        short_name: { type: array, items: { type: string } }
        display_name: { type: array, items: { type: [string, "null"] }, description: "Each is a DisplayName, or null where none is needed." }
        module: { type: array, items: { type: string } }

    NodeColumns:
      type: object
      description: >
        In depth-first pre-order, siblings sorted by name. Node 0 is the root, with parent and function -1.
        Pruning leaves self and total true, so total - self - the children's totals is what was pruned.
      required: [parent, function, id, self, total, inlined]
      properties:
        parent: { type: array, items: { type: integer } }
        function: { type: array, items: { type: integer } }
        id: { type: array, items: { type: string }, description: A hash of the names on its path; empty for the root. }
        self: { type: array, items: { type: number } }
        total: { type: array, items: { type: number } }
        inlined: { type: array, items: { $ref: "#/components/schemas/Inlined" } }

    Flamegraph:
      allOf:
        - $ref: "#/components/schemas/Selection"
        - type: object
          required: [functions, nodes, pruned, pruned_callees]
          properties:
            functions: { $ref: "#/components/schemas/FunctionColumns" }
            nodes:
              allOf:
                - $ref: "#/components/schemas/NodeColumns"
                - type: object
                  required: [calls, partial, counted_total]
                  properties:
                    self_interval: { type: array, items: { $ref: "#/components/schemas/Interval" } }
                    total_interval: { type: array, items: { $ref: "#/components/schemas/Interval" } }
                    calls: { type: array, items: { $ref: "#/components/schemas/Calls" } }
                    partial: { type: array, items: { $ref: "#/components/schemas/Partial" } }
                    counted_total: { type: array, items: { $ref: "#/components/schemas/CountedTotal" } }
            function_counts:
              type: array
              description: Present if `patched`. The patched ones among `functions`, each with its calls from all callers.
              items: { $ref: "#/components/schemas/FunctionCount" }
            pruned: { type: integer, description: How many nodes were left out. }
            pruned_callees: { $ref: "#/components/schemas/PrunedCallees" }
            callee_count: { $ref: "#/components/schemas/CalleeCount" }
            matches: { $ref: "#/components/schemas/Matches" }

    FunctionCount:
      type: object
      required: [function, calls, partial, per_call]
      properties:
        function: { type: integer, description: An index into `functions`. }
        calls: { type: integer }
        partial: { $ref: "#/components/schemas/Partial" }
        calls_estimate: { $ref: "#/components/schemas/CallsEstimate" }
        calls_low: { $ref: "#/components/schemas/CallsEstimate" }
        calls_high: { $ref: "#/components/schemas/CallsEstimate" }
        per_call: { $ref: "#/components/schemas/PerCall" }

    Top:
      allOf:
        - $ref: "#/components/schemas/Selection"
        - type: object
          required: [function_count, matched_total, functions]
          properties:
            function_count: { type: integer, description: How many functions there would be with no limit. }
            matched_total:
              type: number
              description: The value of the paths that hold a match, each once; with no search, the total.
            matched_interval: { $ref: "#/components/schemas/Interval" }
            functions: { type: array, items: { $ref: "#/components/schemas/FunctionRow" } }

    Function:
      allOf:
        - $ref: "#/components/schemas/Selection"
        - type: object
          required: [function, callers, callees, lines, without_dwarf]
          properties:
            function: { $ref: "#/components/schemas/FunctionRow" }
            callers: { type: array, items: { $ref: "#/components/schemas/Neighbour" } }
            callees: { type: array, items: { $ref: "#/components/schemas/Neighbour" } }
            lines:
              type: array
              description: >
                The function's own source lines, largest total first. What has no line comes last, with a null file
                and line, so `self` adds up to the function's.
              items:
                type: object
                required: [file, line, self, total]
                properties:
                  file: { type: [string, "null"] }
                  line: { type: [integer, "null"] }
                  self: { type: number }
                  total: { type: number, description: "With what was called or inlined there, each path once." }
                  total_interval: { $ref: "#/components/schemas/Interval" }
            without_dwarf:
              type: [object, "null"]
              description: A module in which the function would have lines, if the server had its DWARF.
              required: [path, build_id]
              properties:
                path: { type: string }
                build_id: { type: string, description: Empty if it has none. }

    Deploys:
      type: object
      required: [service, deploys]
      properties:
        service: { type: string }
        deploys: { type: array, items: { $ref: "#/components/schemas/Deploy" } }

    Deploy:
      type: object
      required: [time_ms, kind, label, base, current]
      properties:
        time_ms: { type: integer }
        kind:
          enum: [deploy, rollout, rollback]
          description: >
            `deploy`: the current side was first seen. `rollout`: most processes moved to it, over an hour
            later or after a rollback. `rollback`: most moved from it to the base, or the base was first seen.
        label: { enum: [version, build] }
        base: { $ref: "#/components/schemas/DeploySide" }
        current: { $ref: "#/components/schemas/DeploySide" }

    DeploySide:
      type: object
      description: The current side is the newer, in a rollback too.
      required: [value, from_ms, until_ms]
      properties:
        value: { type: string, description: Of the deploy's label. }
        from_ms: { type: integer, description: The start of its first upload. }
        until_ms:
          type: integer
          description: When it stopped being what most processes run, or else the end of its last upload.

    Timeline:
      allOf:
        - $ref: "#/components/schemas/Selection"
        - type: object
          required: [step_ms, from_ms, until_ms, all_from_ms, all_until_ms, series]
          properties:
            step_ms: { type: integer }
            from_ms: { type: integer, description: "The range asked for; an open end is the data's, stray dates aside." }
            until_ms: { type: integer }
            all_from_ms: { type: integer, description: "The same with the stray dates, which have points too." }
            all_until_ms: { type: integer }
            series:
              type: array
              items:
                type: object
                required: [labels, points]
                properties:
                  labels:
                    type: object
                    description: The `by` labels. One that the series lacks is empty.
                    additionalProperties: { type: string }
                  points:
                    $ref: "#/components/schemas/Points"
                    description: >
                      One for each step that an upload covers. Steps start at multiples of step_ms, so the first can
                      start before from_ms. The last uploads can run on into steps past until_ms.
                  missing:
                    $ref: "#/components/schemas/Points"
                    description: >
                      What the steps at the range's ends lack of a whole step, if any do: the parts of uploads that start
                      outside the range, and an estimate of those that are still being recorded. It is in no total.
                  intervals: { type: array, items: { $ref: "#/components/schemas/Interval" }, description: One for each point. }
            process_time:
              type: array
              description: For each step that has any, over all the series. Uploads with no span have none.
              items:
                type: object
                required: [time_ms, process_ns, processes]
                properties:
                  time_ms: { type: integer }
                  process_ns: { type: integer, description: "What to divide a sum by, for its rate in one process." }
                  processes: { type: number, description: "Their mean number while any ran: what to divide a gauge by." }

    Points:
      type: array
      items:
        type: array
        description: "[unix_ms, value]"
        prefixItems: [{ type: integer }, { type: number }]
        minItems: 2
        maxItems: 2

    Outliers:
      type: object
      required: [service, metric, unit, basis, compared, verdict, summary, outliers, doubtful, stopped_count, stopped]
      properties:
        service: { type: string }
        metric: { type: string }
        unit: { type: string }
        basis: { enum: [process_second, process, upload], description: What values are divided by. }
        compared: { type: integer, description: How many values the labels have. }
        verdict: { enum: [outliers, alike, undecided], description: Only `alike` is an all-clear. }
        summary: { type: string, description: "The verdict and its reason, for people." }
        outliers: { type: array, items: { $ref: "#/components/schemas/Outlier" }, description: Furthest first. }
        doubtful:
          type: array
          description: The three furthest of those that are shown neither to be outliers nor to be alike.
          items: { $ref: "#/components/schemas/Outlier" }
        stopped_count: { type: integer }
        stopped:
          type: array
          description: Those whose uploads end over three intervals, and 30 s, before the rest's. Latest first.
          items:
            type: object
            required: [labels, until_ms]
            properties:
              labels: { type: object, additionalProperties: { type: string } }
              until_ms: { type: integer }

    Outlier:
      type: object
      required: [labels, kind, change, value, usual, function, function_value, function_usual, from_ms, until_ms, is_part]
      properties:
        labels: { type: object, additionalProperties: { type: string } }
        kind: { enum: [hot, cold, stalled, different] }
        doubt: { type: string, description: "Only in `doubtful`: why it cannot be called alike, in a few words." }
        change: { type: [number, "null"], description: "value / usual - 1; null if only `usual` is 0." }
        value: { type: number }
        usual: { type: number, description: The median at the same times. }
        function: { type: [string, "null"], description: "Null, like its two figures, if no one function differs." }
        short_name: { type: string }
        display_name: { $ref: "#/components/schemas/DisplayName" }
        function_value: { type: [number, "null"], description: With its callees. }
        function_usual: { type: [number, "null"] }
        from_ms: { type: integer, description: The figures are of the time from this to until_ms. }
        until_ms: { type: integer }
        is_part: { type: boolean, description: It was odd for only that part of its time. }

    Latency:
      type: object
      required: [name, short_name, calls, partial, timed, lost_timings, p50_ns, p90_ns, p99_ns, max_ns, buckets]
      properties:
        name: { type: string }
        short_name: { type: string }
        display_name: { $ref: "#/components/schemas/DisplayName" }
        calls: { $ref: "#/components/schemas/Calls" }
        partial: { $ref: "#/components/schemas/Partial" }
        calls_estimate: { $ref: "#/components/schemas/CallsEstimate" }
        calls_low: { $ref: "#/components/schemas/CallsEstimate" }
        calls_high: { $ref: "#/components/schemas/CallsEstimate" }
        timed: { type: integer }
        lost_timings: { type: integer, description: "Timed calls, of any function, that the selection's agents had no memory for." }
        p50_ns: { type: [integer, "null"], description: "Null, like the next three, when nothing was timed." }
        p90_ns: { type: [integer, "null"] }
        p99_ns: { type: [integer, "null"] }
        max_ns: { type: [integer, "null"], description: The longest of the timed calls. }
        buckets:
          type: array
          description: Those that are not empty. A count estimates all the calls, timed or not.
          items:
            type: object
            required: [from_ns, until_ns, count]
            properties:
              from_ns: { type: integer }
              until_ns: { type: integer }
              count: { type: integer }

    Distribution:
      type: object
      required: [count, floor, top, buckets]
      properties:
        count: { type: integer, description: Exact. }
        floor: { type: integer, description: No value missing from `top` was seen more often. }
        top:
          type: array
          description: The true count of each lies in [count - error, count].
          items:
            type: object
            required: [value, count, error]
            properties:
              value: { type: string }
              short_name: { type: string, description: For targets. }
              display_name: { $ref: "#/components/schemas/DisplayName" }
              count: { type: integer }
              error: { type: integer }
        buckets: { $ref: "#/components/schemas/ValueBuckets" }

    ValueBuckets:
      type: array
      description: For integers, the half-open ranges that are not empty. Null is unbounded.
      items:
        type: object
        required: [from, until, count]
        properties:
          from: { type: [string, "null"], pattern: "^[0-9]+$" }
          until: { type: [string, "null"], pattern: "^[0-9]+$" }
          count: { type: integer }

    ValueKind:
      enum: [integer, target, text]

    ValueSite:
      allOf:
        - $ref: "#/components/schemas/Distribution"
        - type: object
          required: [name, kind, operation, location, has_other_callers, functions, callers]
          properties:
            name: { type: string, examples: [batch_size, "memcpy in parse at json.c:41"] }
            kind: { $ref: "#/components/schemas/ValueKind" }
            operation:
              type: [string, "null"]
              description: What was recorded at the location. Null, like that, for a site that the source names.
              examples: [indirect call, argument, memcpy, malloc, new]
            location:
              type: [object, "null"]
              description: The call. Its file and line are null without a debug file.
              required: [name, short_name, file, line]
              properties:
                name: { type: string }
                short_name: { type: string }
                display_name: { $ref: "#/components/schemas/DisplayName" }
                file: { type: [string, "null"] }
                line: { type: [integer, "null"] }
            has_other_callers:
              type: boolean
              description: >
                `function` is not counted, so no value has it on its path. This site is in a function that it calls, and has
                the values of all that one's callers.
            functions:
              type: array
              description: The innermost counted functions or scopes that it was recorded in.
              items:
                type: object
                required: [name, short_name, count, partial]
                properties:
                  name: { type: string }
                  short_name: { type: string }
                  display_name: { $ref: "#/components/schemas/DisplayName" }
                  count: { type: integer }
                  partial: { $ref: "#/components/schemas/Partial" }
            callers:
              type: array
              description: The counted callers of the function that it is in, each with its five most frequent values.
              items:
                allOf:
                  - $ref: "#/components/schemas/Distribution"
                  - type: object
                    required: [name, short_name, partial]
                    properties:
                      name: { type: string }
                      short_name: { type: string }
                      display_name: { $ref: "#/components/schemas/DisplayName" }
                      partial: { $ref: "#/components/schemas/Partial" }

    Values:
      type: object
      required: [sites, site_count, sites_elsewhere, partial, has_uncounted, lost_values]
      properties:
        sites: { type: array, items: { $ref: "#/components/schemas/ValueSite" } }
        site_count: { type: integer, description: How many there would be with no max_sites. }
        sites_elsewhere: { type: integer, description: "With `function` and no `site`, how many others have nothing that can be traced to it." }
        partial: { type: boolean, description: "The calls of `function` are partial, and so is what lies below it." }
        has_uncounted: { $ref: "#/components/schemas/HasUncounted" }
        lost_values: { type: integer, description: "Values, of any site, that the selection's agents had no memory for." }

    Overhead:
      type: object
      required: [service, cpu_ns, overhead_ns, collector_ns, calls, governed, patched, costly_hooks, partial, advice]
      properties:
        service: { type: string }
        cpu_ns: { type: integer, description: The next two included. }
        overhead_ns:
          type: integer
          description: Of counting. It is the agents' estimate, or the time sampled in their hooks if that is more.
        collector_ns: { type: integer, description: "Of collecting and sending: `[emberline]` at the root." }
        calls: { type: integer }
        governed: { type: boolean, description: "The agent keeps to a budget, as with sleds or `--count auto`." }
        patched: { $ref: "#/components/schemas/Patched" }
        costly_hooks: { type: boolean, description: "A compiler's hooks cost over 2%, and `--count auto` would cost less." }
        partial: { $ref: "#/components/schemas/Partial" }
        advice:
          type: array
          description: >
            Flags for gcc, the largest saving first. Empty unless `costly_hooks`. A list of functions is given only if it
            brings the overhead down to 2%.
          items: { $ref: "#/components/schemas/Advice" }

    Advice:
      type: object
      required: [flag, calls, saving_ns, function_count, functions]
      properties:
        flag: { type: string }
        calls: { type: integer, description: That it would leave uncounted. }
        saving_ns: { type: integer }
        function_count: { type: integer }
        functions:
          type: array
          description: The 20 most called of those that it leaves out.
          items:
            type: object
            required: [name, short_name, calls]
            properties:
              name: { type: string }
              short_name: { type: string }
              display_name: { $ref: "#/components/schemas/DisplayName" }
              calls: { type: integer }

    Pair:
      type: object
      required: [base, current]
      properties: { base: { type: number }, current: { type: number } }

    Side:
      type: object
      required: [service, from_ms, until_ms, uploads, process_ns, runs, slices, total]
      properties:
        service: { type: string }
        from_ms: { type: [integer, "null"], description: "Of its data. Null, like the next, if it has none." }
        until_ms: { type: [integer, "null"] }
        uploads: { type: integer, description: Those that have the metric. }
        process_ns: { type: integer, description: The sum of their spans. }
        runs: { type: [integer, "null"], description: "The whole ones, if they are the basis." }
        slices: { type: integer, description: "Of time or of runs, between which its noise is measured." }
        total: { type: number }

    Sides:
      type: object
      description: Every cost and count in a comparison is a rate, for each unit of the basis.
      required: [service, metric, unit, estimated, partial, basis, per, base, current, caveats]
      properties:
        service: { type: string }
        metric: { type: string }
        unit: { type: string }
        estimated: { $ref: "#/components/schemas/Estimated" }
        partial: { type: boolean, description: "The metric counts calls, and some function's are partial." }
        basis: { enum: [process_second, run, process, upload, call] }
        per: { type: [string, "null"] }
        base: { $ref: "#/components/schemas/Side" }
        current: { $ref: "#/components/schemas/Side" }
        caveats: { type: array, items: { type: string }, description: Sentences on how the sides were read. }

    Difference:
      type: object
      required: [significant, change, change_low, change_high, steady, during, p]
      properties:
        significant: { type: boolean }
        change: { type: [number, "null"], description: "0.25 is a quarter more. Null from a base of 0." }
        change_low:
          type: [number, "null"]
          description: With 95% confidence it is no less, and likewise no more than the next. Null if its noise is not known.
        change_high: { type: [number, "null"] }
        steady: { type: boolean, description: "It rises, or falls, steadily through both sides, as a leak does." }
        during:
          type: [object, "null"]
          description: The stretch of time that the change is in, if the rest of that side is unchanged.
          required: [side, from_ms, until_ms, cost]
          properties:
            side: { enum: [base, current] }
            from_ms: { type: integer }
            until_ms: { type: integer }
            cost: { type: number, description: Meanwhile. }
        p: { type: number, description: Family-wise. }

    Change:
      allOf:
        - $ref: "#/components/schemas/Difference"
        - type: object
          required: [name, short_name, replaces, cause, measure, origin, leads, cost, self, explained, partial, split, callers]
          properties:
            name: { type: string }
            short_name: { type: string }
            display_name: { $ref: "#/components/schemas/DisplayName" }
            cause: { enum: [more_calls, fewer_calls, slower, faster, new, gone, unknown] }
            replaces: { type: [string, "null"], description: "Its short name in the base, if that was another." }
            measure: { enum: [cost, per_call, self], description: What `change` and the rest of the difference are of. }
            origin: { type: string, description: "The name of the function that it comes from, which may be its own." }
            leads: { type: boolean, description: "It is the first of its group: the origin, or a library's function that the origin calls." }
            cost: { $ref: "#/components/schemas/Pair", description: With its callees. }
            self: { $ref: "#/components/schemas/Pair", description: Without them. }
            explained: { type: number, description: The part of its difference in cost that the origin answers for. }
            partial: { $ref: "#/components/schemas/Partial" }
            split:
              type: [object, "null"]
              description: Null unless both sides count its calls exactly, or have an estimate. The two parts add up to the difference in cost.
              required: [calls, per_call, estimated, from_calls, from_per_call]
              properties:
                calls: { $ref: "#/components/schemas/Pair" }
                per_call: { $ref: "#/components/schemas/Pair" }
                estimated: { type: boolean, description: One side's count at least is an estimate. }
                from_calls: { type: number }
                from_per_call: { type: number }
            callers:
              type: array
              description: Up to three short names, innermost first, on the path where it changed most.
              items: { type: string }

    Comparison:
      allOf:
        - $ref: "#/components/schemas/Sides"
        - type: object
          required: [outcome, summary, enough_data, note, limit, total, tests, significant_count, changes, latencies, values, verdict]
          properties:
            outcome: { enum: [changed, unchanged, undecided], description: Only `unchanged` is an all-clear. }
            summary: { type: string, description: "The outcome, for people." }
            enough_data: { type: boolean, description: Neither the outcome nor the verdict is undecided. }
            note: { type: [string, "null"], description: "Why one is, and what would decide it." }
            limit: { type: number, description: "fail_above as a share, or 0.1." }
            total: { $ref: "#/components/schemas/Difference" }
            tests: { type: integer, description: How many things were tested. }
            significant_count: { type: integer, description: "Of changes, with no limit." }
            changes:
              type: array
              description: >
                Each significant origin, followed by up to five changes below it: increases first, then decreases, the
                largest first. Then the origins that may be noise.
              items: { $ref: "#/components/schemas/Change" }
            latencies:
              type: array
              description: Those that moved significantly, the slower first.
              items:
                type: object
                required: [name, short_name, change, p, mean_ns, p50_ns, p99_ns]
                properties:
                  name: { type: string }
                  short_name: { type: string }
                  display_name: { $ref: "#/components/schemas/DisplayName" }
                  change: { type: [number, "null"], description: Of the mean. Null from a base of 0. }
                  p: { type: number }
                  mean_ns: { $ref: "#/components/schemas/Pair" }
                  p50_ns: { $ref: "#/components/schemas/Pair" }
                  p99_ns: { $ref: "#/components/schemas/Pair" }
            values:
              type: array
              description: The sites that moved significantly, each with the value whose share moved most.
              items:
                type: object
                required: [name, site, function, value, and_above, share, p]
                properties:
                  name: { type: string, examples: [batch_size, malloc in parse] }
                  site: { type: string, description: "With `function`, what /values takes." }
                  function: { type: [string, "null"] }
                  value: { type: string }
                  and_above: { type: boolean, description: The share is that of all integers from the value up. }
                  share: { $ref: "#/components/schemas/Pair" }
                  p: { type: number }
            verdict: { enum: [pass, fail, undecided, null], description: Null without fail_above. }

    ValueComparison:
      type: object
      required: [sites]
      properties:
        sites: { type: array, items: { $ref: "#/components/schemas/SiteShift" } }

    SiteShift:
      type: object
      description: Lines move between builds, so the sites of one operation in one function count as one.
      required: [name, kind, operation, values, base_buckets, buckets]
      properties:
        name: { type: string, examples: [batch_size, malloc in parse] }
        kind: { $ref: "#/components/schemas/ValueKind" }
        operation: { type: [string, "null"], description: Null for a site that the source names. }
        values:
          type: array
          description: Those with at least 1% of the site on either side, the largest change first.
          items:
            type: object
            required: [value, share]
            properties:
              value: { type: string }
              share: { $ref: "#/components/schemas/Pair", description: Of the part of its count that is certain. }
        base_buckets: { $ref: "#/components/schemas/ValueBuckets" }
        buckets: { $ref: "#/components/schemas/ValueBuckets" }

    DifferentialFlamegraph:
      allOf:
        - $ref: "#/components/schemas/Sides"
        - type: object
          required: [functions, nodes, pruned, pruned_callees]
          properties:
            functions: { $ref: "#/components/schemas/FunctionColumns" }
            nodes:
              allOf:
                - $ref: "#/components/schemas/NodeColumns"
                - type: object
                  required: [base_self, base_total]
                  properties:
                    base_self: { type: array, items: { type: number } }
                    base_total: { type: array, items: { type: number } }
            pruned: { type: integer }
            pruned_callees: { $ref: "#/components/schemas/PrunedCallees" }
            callee_count: { $ref: "#/components/schemas/CalleeCount" }
            matches: { $ref: "#/components/schemas/Matches" }
