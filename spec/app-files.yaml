# yaml-language-server: $schema=../docs/meta-schema.json
summary: The two TOML files that describe an app and a whole computer.

constants:
  APP_FILE: {value: app.toml, summary: "The declaration's name, in the app's folder."}
  APP_NAME_VARIABLE: {value: ENVIRONMENT_NAME, summary: The environment variable that gives a launched program its app's name.}
  APP_SETTINGS_VARIABLE: {value: AGENTENV_APP_SETTINGS, summary: "The environment variable that holds settings as JSON, by app."}
  BUILD_SETTINGS_VARIABLE: {value: DESKSPEC_BUILD_SETTINGS, summary: The environment variable that gives an install script the build settings as JSON.}
  ROOT_VARIABLE: {value: DESTDIR, summary: The environment variable that tells an install script where the system's files are.}
  APPS_FOLDER: {value: /opt/agentenv/apps, summary: Where installed apps are found by name.}
  APPS_FOLDER_VARIABLE: {value: DESKSPEC_APPS, summary: The environment variable that names another folder of installed apps.}

$defs:
  Declaration:
    description: An app's `app.toml`.
    type: object
    additionalProperties: false
    properties:
      format: {$ref: "#/$defs/Format", default: 1}
      name: {$ref: "#/$defs/AppName"}
      label: {type: string, minLength: 1, pattern: "^[^\\x00-\\x1f]*$", description: "The menu entry's text, on one line. The name when left out."}
      class:
        type: string
        pattern: "^[^:]+:[A-Za-z_][A-Za-z0-9_]*$"
        description: Write app.py:Class or package.module:Class.
      own_process: {type: boolean, default: false, description: Serve the app from a process of its own. `install.python` implies it.}
      supports: {type: array, items: {$ref: "computer.yaml#/$defs/Support"}, default: [], description: The platforms that it is made for.}
      permissions: {type: array, items: {type: string, minLength: 1}, default: [], description: The names of the permissions that it needs.}
      launch: {$ref: "#/$defs/Launch"}
      paths: {type: array, items: {$ref: "#/$defs/InnerPath"}, default: [], description: "Its data, relative to the home. None may contain another."}
      skill: {$ref: "#/$defs/InnerPath"}
      data_timeout_s: {type: number, exclusiveMinimum: 0, default: 300, description: "The longest wait for a data call's turn, and for the call."}
      settings_schema: {$ref: "#/$defs/ValueSchema", description: The settings that it takes. `writeOnly` marks a secret.}
      settings: {$ref: "#/$defs/Values", default: {}, description: The first layer of settings.}
      build_settings_schema: {$ref: "#/$defs/ValueSchema", description: The settings that are fixed at install. None is a secret.}
      build_settings: {$ref: "#/$defs/Values", default: {}, description: Laid over their defaults.}
      install: {$ref: "#/$defs/Install", default: {}}

  Launch:
    description: How an app's program starts.
    type: object
    additionalProperties: false
    required: [command]
    properties:
      at: {type: string, enum: [boot, demand], default: boot, description: "With the desktop, or on request."}
      command: {$ref: "#/$defs/Argv"}
      opens:
        type: array
        description: The types for which `xdg-open` and a double click choose this app.
        items:
          type: string
          pattern: "^[A-Za-z0-9][A-Za-z0-9.+_-]*/[A-Za-z0-9][A-Za-z0-9.+_-]*$"
          description: Write a MIME type in full, such as text/csv, inode/directory or x-scheme-handler/https.
      single_instance: {type: boolean, description: "While the program runs, the command hands its files to it and ends."}
      env:
        type: object
        propertyNames: {pattern: "^[A-Za-z_][A-Za-z0-9_]*$"}
        additionalProperties: {type: string}
        description: Laid over the session's environment.
      window:
        type: object
        additionalProperties: false
        minProperties: 1
        description: Its window. Each value that is given must equal that of one and the same window.
        properties:
          class: {type: string, description: The second string of WM_CLASS.}
          instance: {type: string, description: The first string of WM_CLASS.}
          title: {type: string, description: "_NET_WM_NAME, or else WM_NAME."}
      ready:
        type: object
        additionalProperties: false
        description: When it is ready. Give at least one of `window`, `port` and `command`.
        properties:
          window: {type: boolean, default: false, description: "`launch.window` is on the screen."}
          port: {$ref: "#/$defs/Port", description: This port of 127.0.0.1 accepts a connection.}
          command: {$ref: "#/$defs/Argv", description: This exits with 0.}
          timeout_s: {type: number, exclusiveMinimum: 0, default: 60, description: How long it may take.}

  Install:
    description: What `deskspec app install` does, in the order of the first five keys.
    type: object
    additionalProperties: false
    properties:
      sources: {type: array, items: {$ref: "#/$defs/Source"}, default: [], description: More apt repositories.}
      packages:
        type: object
        additionalProperties: false
        default: {}
        description: System packages.
        properties:
          apt:
            type: array
            default: []
            description: Debian packages.
            items:
              type: string
              pattern: "^[a-z0-9][a-z0-9+.-]*[a-z0-9+](?::[a-z0-9]+)?(?:[=/][A-Za-z0-9.+:~_-]*[A-Za-z0-9+~])?$"
              description: Write name, name=version or name/suite.
      downloads: {type: array, items: {$ref: "#/$defs/Download"}, default: [], description: Files to fetch.}
      python: {$ref: "#/$defs/InnerPath"}
      run: {type: array, items: {$ref: "#/$defs/Script"}, default: [], description: Scripts to run.}
      services: {type: array, items: {$ref: "#/$defs/Service"}, default: [], description: Programs that run for as long as the desktop does.}
      ports: {type: array, items: {$ref: "#/$defs/Port"}, default: [], description: The ports that it listens on. No two apps of a computer share one.}

  Source:
    type: object
    additionalProperties: false
    required: [apt, suite, key]
    properties:
      apt: {$ref: "#/$defs/WebUrl"}
      suite: {$ref: "#/$defs/Word"}
      components: {type: array, items: {$ref: "#/$defs/Word"}, default: [], description: "None for a flat repository, whose suite ends in a slash."}
      key: {$ref: "#/$defs/InnerPath"}

  Download:
    type: object
    additionalProperties: false
    required: [url, sha256, to]
    properties:
      url: {$ref: "#/$defs/WebUrl"}
      sha256: {type: string, pattern: "^[0-9a-f]{64}$", description: "Write 64 lowercase hex digits, as sha256sum prints them."}
      to: {$ref: "#/$defs/InnerPath"}
      arch: {type: string, enum: [amd64, arm64], description: Fetch it only on this architecture.}

  Script:
    type: object
    additionalProperties: false
    required: [script]
    properties:
      script: {$ref: "#/$defs/InnerPath"}
      scope: {$ref: "#/$defs/Scope", default: system}

  Service:
    type: object
    additionalProperties: false
    required: [name, command]
    properties:
      name: {$ref: "#/$defs/AppName"}
      command: {$ref: "#/$defs/Argv"}

  ValueSchema:
    description: A JSON Schema in the spec's dialect, without references.
    type: object
    additionalProperties: false
    properties:
      type:
        anyOf:
          - {$ref: "#/$defs/TypeName"}
          - {type: array, items: {$ref: "#/$defs/TypeName"}, minItems: 1}
      title: {type: string}
      description: {type: string}
      default: {}
      examples: {type: array, items: {}}
      deprecated: {type: boolean}
      writeOnly: {type: boolean}
      enum: {type: array, items: {}, minItems: 1}
      const: {}
      oneOf: {type: array, items: {$ref: "#/$defs/ValueSchema"}, minItems: 1}
      anyOf: {type: array, items: {$ref: "#/$defs/ValueSchema"}, minItems: 1}
      minimum: {type: number}
      maximum: {type: number}
      exclusiveMinimum: {type: number}
      exclusiveMaximum: {type: number}
      minLength: {type: integer, minimum: 0}
      maxLength: {type: integer, minimum: 0}
      pattern: {type: string}
      format: {type: string}
      items: {$ref: "#/$defs/ValueSchema"}
      minItems: {type: integer, minimum: 0}
      maxItems: {type: integer, minimum: 0}
      uniqueItems: {type: boolean}
      properties: {type: object, additionalProperties: {$ref: "#/$defs/ValueSchema"}}
      required: {type: array, items: {type: string}}
      additionalProperties:
        anyOf:
          - {type: boolean}
          - {$ref: "#/$defs/ValueSchema"}
      propertyNames: {$ref: "#/$defs/ValueSchema"}
      minProperties: {type: integer, minimum: 0}
      maxProperties: {type: integer, minimum: 0}

  ComputerFile:
    description: What `--config` reads. Paths are relative to the file, and a flag wins over its key.
    type: object
    additionalProperties: false
    properties:
      format: {$ref: "#/$defs/Format", default: 1}
      name: {type: string, minLength: 1, description: The name on the card.}
      size: {type: string, pattern: "^[0-9]{1,6}[xX][0-9]{1,6}$", description: Write it like "1280x800".}
      display: {type: string, minLength: 1, description: A running X server to drive.}
      driver: {type: string, minLength: 1, description: As `--driver`.}
      handlers: {type: array, items: {type: string, minLength: 1}, description: Each as `--handler`.}
      home: {type: string, minLength: 1, description: "A home to keep, in place of a fresh one."}
      seed: {type: string, minLength: 1, description: A folder of files to copy into the home.}
      state: {type: string, minLength: 1, description: "Where to keep episodes, recordings and snapshots."}
      user: {type: string, minLength: 1, description: "As root, who runs the session."}
      sandbox:
        description: True for `--sandbox`, false for `--no-sandbox`, or a table of its choices.
        anyOf:
          - {type: boolean}
          - {$ref: "#/$defs/SandboxEntry"}
      locked: {type: boolean, description: As `--locked`.}
      spare: {type: boolean, description: False is `--no-spare`.}
      clock: {type: string, minLength: 1, description: "The time at each start and reset, such as 2026-03-02T09:00:00Z, with or without quotes."}
      time_zone: {type: string, minLength: 1, description: "An IANA name, such as Europe/Berlin."}
      max_memory_mib: {type: integer, minimum: 1, description: The quota on the programs' memory.}
      max_files_mib: {type: integer, minimum: 1, description: The quota on their new files.}
      max_threads: {type: integer, minimum: 1, description: The quota on their threads.}
      host: {type: string, minLength: 1, description: Where to listen.}
      port: {type: integer, minimum: 0, maximum: 65535, description: 0 is any free one.}
      open: {type: boolean, description: As `--open`.}
      tools:
        type: array
        items: {type: string, enum: [elements, windows, clipboard]}
        description: The hidden tools that agents have from the start.
      behind_gateway: {type: boolean, description: As `--behind-gateway`.}
      max_body_mib: {type: integer, minimum: 1, description: The largest request.}
      allow_private_urls: {type: boolean, description: Let `data/add` fetch from private addresses.}
      recording:
        description: Limits to lay over the driver's, or false for no recording.
        anyOf:
          - {type: boolean}
          - {$ref: "#/$defs/Values"}
      settings: {$ref: "computer.yaml#/$defs/Settings"}
      apps:
        type: array
        description: Each is a name, a folder, or a table with more.
        items:
          anyOf:
            - {type: string, minLength: 1}
            - {$ref: "#/$defs/AppEntry"}

  SandboxEntry:
    type: object
    additionalProperties: false
    properties:
      network: {type: boolean, default: false, description: Share the machine's network.}
      ports:
        type: array
        items: {type: integer, minimum: 1, maximum: 65535}
        description: Ports of the machine's loopback that answer inside too.
      read_only: {type: array, items: {type: string, minLength: 1}, description: More files and folders to show.}

  AppEntry:
    type: object
    additionalProperties: false
    required: [app]
    properties:
      app: {type: string, minLength: 1, description: A name or a folder.}
      at: {type: string, enum: [boot, demand], description: In place of the app's own `launch.at`.}
      files:
        type: array
        items: {$ref: "#/$defs/InnerPath"}
        maxItems: 32
        default: []
        description: "Files or folders that it opens at each boot, relative to the home."
      settings: {$ref: "#/$defs/Values", default: {}, description: The second layer of settings.}

  SettingsByApp:
    description: The third layer of settings.
    type: object
    additionalProperties: {$ref: "#/$defs/Values"}

  Format: {type: integer, enum: [1], description: The version of the file's format.}
  Values: {type: object, additionalProperties: true}
  Scope: {type: string, enum: [system, session], description: "As whoever installs, or as the session's user."}
  TypeName: {type: string, enum: [string, integer, number, boolean, array, object, "null"]}
  Port: {type: integer, minimum: 1, maximum: 65535}
  Argv: {type: array, items: {type: string}, minItems: 1, description: A program and its arguments. No shell reads them.}
  AppName:
    type: string
    maxLength: 64
    pattern: "^[a-z0-9]+(?:[-_][a-z0-9]+)*$"
    description: Use lowercase letters and digits, with single dashes or underscores between.
  InnerPath: {type: string, minLength: 1, description: A relative path without `..`.}
  WebUrl: {type: string, pattern: "^https?://[^\\x00-\\x20]+$", description: Write an http or https URL without spaces.}
  Word: {type: string, pattern: "^[^\\x00-\\x20]+$", description: Write one word.}
