extension: urn:agentenv:browser/v1
summary: A browser that keeps a record of its tabs, downloads, dialogs and launches.
description: For the controller, which sets a task up and grades it. Times are UTC, in ISO 8601.

params:
  type: object
  required: [chromium]
  properties:
    chromium: {type: string, description: The browser's build. Empty until it has been launched.}
    clock: {type: string, default: real, description: Pages see the machine's own time.}
    mode: {type: string, enum: [headless, headful], description: Whether the browser has a window on a screen.}
    window: {$ref: "#/$defs/Window", description: The page's size. Only when the browser runs alone.}

constants:
  KEPT_ENTRIES: {value: 1000, summary: "How many closed tabs, downloads and dialogs the record keeps: the newest of each."}
  LONGEST_TEXT: {value: 4096, summary: "The record cuts a URL, a title or a message to this many characters."}
  UPLOADS: {value: Uploads, summary: The folder of the home that holds files for the agent to upload.}
  DOWNLOADS: {value: Downloads, summary: The folder of the home that downloads go to.}
  PROXY_VARIABLE: {value: AGENTENV_SITE_PROXY, summary: The variable that gives the proxy if no setting does.}

methods:
  record:
    summary: What has happened in the browser since this server started, across relaunches.
    verb: GET
    effect: read
    response: {$ref: "#/$defs/Record"}
    examples:
      - response:
          since: "2026-01-05T09:00:00+00:00"
          tabs:
            - {id: A1, url: "https://shop.example/", title: Shop, opened_at: "2026-01-05T09:00:01+00:00", active: true}
          closed_tabs: []
          downloads: []
          dialogs:
            - tab: A1
              type: confirm
              message: Empty the basket?
              url: https://shop.example/
              opened_at: "2026-01-05T09:00:07+00:00"
              answer: null
              by: null
          launches:
            - {at: "2026-01-05T09:00:00+00:00", event: launch, pid: 4242, cause: boot}

$defs:
  Settings:
    type: object
    description: How a browser is launched.
    additionalProperties: false
    properties:
      start_urls:
        type: array
        minItems: 1
        items: {type: string, pattern: "^[^-]", description: A URL. It can't be empty or start with a hyphen.}
        default: ["about:blank"]
        description: One tab for each, at every launch. The first is active.
      window: {$ref: "#/$defs/Window", default: {width: 1280, height: 800}, description: The page's size when the browser runs alone.}
      locale:
        type: string
        pattern: "^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$"
        default: en-US
        description: A language tag, such as de-DE.
      time_zone: {type: string, minLength: 1, default: UTC, description: "An IANA name, such as Europe/Berlin."}
      geolocation: {$ref: "#/$defs/Permission", default: deny, description: What a page gets when it asks where it is.}
      notifications: {$ref: "#/$defs/Permission", default: deny, description: What a page gets when it asks to notify.}
      dialogs:
        type: string
        enum: [agent, accept, dismiss]
        default: agent
        description: Who answers a page's dialogs. Under `accept` and `dismiss` alike, leaving a page is allowed.
      executable: {type: string, minLength: 1, description: The browser's program. By default Chromium or Chrome is looked for.}
      proxy:
        type: string
        pattern: "^((https?|socks[45])://)?[^/@;=, ]+/?$"
        description: The proxy for all sites, as in http://127.0.0.1:3128, without a user or password.
      flags:
        type: array
        items: {type: string, pattern: "^--", description: A flag starts with two hyphens.}
        default: []
        description: More flags for the browser. Those that deskspec owns are refused.

  Permission: {type: string, enum: [deny, ask], description: "`deny` shows no prompt."}

  Window:
    type: object
    required: [width, height]
    additionalProperties: false
    properties:
      width: {type: integer, minimum: 1, description: In pixels.}
      height: {type: integer, minimum: 1, description: In pixels.}

  Time: {type: string, format: date-time}

  Record:
    type: object
    required: [since, tabs, closed_tabs, downloads, dialogs, launches]
    properties:
      since: {$ref: "#/$defs/Time", description: When this server started.}
      tabs: {type: array, items: {$ref: "#/$defs/Tab"}, description: "The open tabs, in opening order."}
      closed_tabs: {type: array, items: {$ref: "#/$defs/ClosedTab"}, description: In closing order.}
      downloads: {type: array, items: {$ref: "#/$defs/Download"}, description: In starting order.}
      dialogs: {type: array, items: {$ref: "#/$defs/Dialog"}, description: In opening order.}
      launches:
        type: array
        items: {$ref: "computer-app.yaml#/$defs/LaunchEntry"}
        description: The launch log of this boot, which outlasts a server.
      dropped:
        type: object
        additionalProperties: {type: integer}
        description: How many of its oldest entries each list has lost to `KEPT_ENTRIES`. Absent if none has.

  Tab:
    type: object
    required: [id, url, title, opened_at, active]
    properties:
      id: {type: string, description: The DevTools target id.}
      url: {type: string, description: Where it is now.}
      title: {type: string, description: Its title now.}
      opened_at: {$ref: "#/$defs/Time", description: When it opened.}
      opener: {type: string, description: "The tab whose page opened it, if one did."}
      active: {type: boolean, description: True for one tab at most.}

  ClosedTab:
    type: object
    required: [id, url, title, opened_at, closed_at, closed_by]
    properties:
      id: {type: string, description: The DevTools target id.}
      url: {type: string, description: Where it was last.}
      title: {type: string, description: Its last known title.}
      opened_at: {$ref: "#/$defs/Time", description: When it opened.}
      opener: {type: string, description: "The tab whose page opened it, if one did."}
      closed_at: {$ref: "#/$defs/Time", description: When it closed.}
      closed_by:
        type: string
        enum: [agentenv, unknown, exit, stop]
        description: >-
          `agentenv` is the controller, and `unknown` the agent or a page. `exit` is the browser's own end, and `stop`
          one that the server asked for.

  Download:
    type: object
    required: [guid, url, filename, state, started_at]
    properties:
      guid: {type: string, description: The browser's id for it.}
      url: {type: string, description: Where it came from.}
      filename: {type: string, description: The name that the site suggested. The file's own is in `path`.}
      state: {type: string, enum: [inProgress, completed, canceled], description: One that the browser's end cut off is `canceled`.}
      started_at: {$ref: "#/$defs/Time", description: When it started.}
      ended_at: {$ref: "#/$defs/Time", description: When it ended. It appears together with `size` and `sha256`.}
      path: {type: string, description: The file's absolute path.}
      size: {type: integer, description: In bytes. Absent if the file was gone or lay outside the home.}
      sha256: {type: string, description: "The file's hash as it completed, in hex. Absent when `size` is."}

  Dialog:
    type: object
    required: [tab, type, message, url, opened_at, answer, by]
    properties:
      tab: {type: [string, "null"], description: The tab that showed it.}
      type: {type: string, enum: [alert, confirm, prompt, beforeunload], description: Its kind.}
      message: {type: string, description: Its text.}
      default_text: {type: string, description: "What a prompt offered, if anything."}
      url: {type: string, description: The page or frame that opened it.}
      opened_at: {$ref: "#/$defs/Time", description: When it opened.}
      answer: {type: [string, "null"], enum: [accepted, dismissed, null], description: Null until it is answered.}
      by:
        type: [string, "null"]
        enum: [agentenv, agent, null]
        description: "`agentenv` if the `dialogs` setting answered it, and `agent` for any other way."
      answered_at: {$ref: "#/$defs/Time", description: When it was answered.}
      input: {type: string, description: "The text that a prompt was answered with, if not empty."}
