# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:browser/v1
summary: A browser that keeps a record of its tabs, downloads, dialogs and launches.
description: For the controller, which sets a task up and grades it. Times are UTC, in ISO 8601.

errors:
  script_failed: {status: 422, applied: unknown, summary: "The expression threw, or its promise was rejected. The message has the page's exception."}
  dialog_open: {status: 409, summary: "The tab shows a dialog, which holds up its page until it is answered."}

params:
  type: object
  required: [chromium]
  properties:
    chromium: {type: string, description: The browser's build. Empty until it has been launched.}
    clock: {type: string, default: real, description: "`real` if pages see the machine's own time. Otherwise the time that they see at each start and reset, in ISO 8601."}
    mode: {type: string, enum: [headless, headful], description: Whether the browser has a window on a screen.}
    window: {$ref: "#/$defs/Window", description: The page's size. Only when the browser runs alone.}

constants:
  KEPT_BYTES: {value: 16777216, summary: "How much JSON the record keeps of each of closed tabs, crashes, downloads and dialogs: half for the first, and half for the newest."}
  KEPT_ORIGINS: {value: 1000, summary: "How many origins `local_storage` remembers having seen: the most recent."}
  LONGEST_TEXT: {value: 4096, summary: "The record cuts a URL, a title or a message to this many characters."}
  UPLOADS: {value: Uploads, summary: The folder of the home that holds files for the agent to upload.}
  DOWNLOADS: {value: Downloads, summary: The folder of the home that downloads go to.}
  ALONE_VARIABLE: {value: AGENTENV_BROWSER_ALONE, summary: "The variable that, at 1, runs the browser alone and headless. It then needs a proxy."}
  OPEN_WEB_VARIABLE: {value: AGENTENV_BROWSER_OPEN_WEB, summary: "The variable that, at 1, runs the browser alone but headful, on a virtual display. It then needs a proxy."}
  SAVED_SESSION: {value: deskspec-session.v1.json, summary: "The file of the profile in which a snapshot holds a `SavedSession`."}
  PROXY_VARIABLE: {value: AGENTENV_SITE_PROXY, summary: The variable that gives the proxy if no setting does.}
  LARGEST_VALUE: {value: 16777216, summary: "About how many characters of JSON `page/evaluate` gives at most."}
  KEPT_LINE_BYTES: {value: 16777216, summary: "How much JSON each of `log` and `network` keeps: the newest lines."}
  LOG_LINES: {value: 5000, summary: The most lines in one answer of `log`.}
  NETWORK_LINES: {value: 500, summary: The most lines in one answer of `network`.}
  LONGEST_POST: {value: 65536, summary: "`network` leaves out a request's body of more bytes than this."}
  WITHHELD: {value: "[withheld]", summary: What stands for a secret header's value.}
  CDP_SEGMENT: {value: cdp, summary: "The relay's addresses are under `/svc/<app>/<this>/<token>/`."}
  CDP_SOCKET: {value: devtools/browser, summary: "The relay's WebSocket, under its address."}
  CDP_MESSAGE_BYTES: {value: 104857600, summary: "A client of the relay is disconnected for a larger message, or for leaving this much unread."}
  CDP_CLIENTS: {value: 32, summary: How many clients the relay serves at once.}
  STATE_FILE: {value: browser-state.json, summary: "The part of the app's `data/get` that holds a `BrowserState`."}
  LOG_FILE: {value: browser-log.jsonl, summary: "The part of the app's `data/get` that holds the lines of `log`."}
  HAR_FILE: {value: network.har, summary: "The part of the app's `data/get` that holds the requests, as HAR 1.2."}

methods:
  record:
    summary: What has happened in the browser since this server started, across relaunches.
    verb: GET
    effect: read
    request:
      type: object
      properties:
        partial: {type: boolean, description: "Give a record that has `dropped`, which is otherwise `request_too_large`."}
    response: {$ref: "#/$defs/Record"}
    errors: [request_too_large]
    examples:
      - request: {}
        response:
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

  navigate:
    summary: Load a URL in a tab, and wait until it has loaded.
    description: |
      Redirects are followed, also those by a script that runs while the page loads. A dialog that the tab already shows
      is dismissed. An HTTP error with a page of its own counts as loaded. A URL that can't be loaded is
      `invalid_argument`, with the browser's reason. After `timeout_s` the load is stopped, and the answer is `timeout`.
    effect: write
    request:
      type: object
      required: [url]
      properties:
        url: {$ref: "#/$defs/Address"}
        tab: {$ref: "#/$defs/TabId", description: "Default: the active tab."}
        timeout_s: {$ref: "#/$defs/LoadTimeout"}
    response: {$ref: "#/$defs/Navigation"}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request: {url: "about:blank"}
        response: {tab: 7B971F51, url: "about:blank", outcome: loaded}

  history:
    summary: Go back or forward in a tab, or reload it, and wait as `navigate` does.
    description: With nowhere to go, the answer is `invalid_argument`.
    effect: write
    request:
      type: object
      required: [direction]
      properties:
        direction: {type: string, enum: [back, forward, reload], description: Where to go.}
        tab: {$ref: "#/$defs/TabId", description: "Default: the active tab."}
        timeout_s: {$ref: "#/$defs/LoadTimeout"}
    response: {$ref: "#/$defs/Navigation"}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request: {direction: reload}
        response: {tab: 7B971F51, url: "http://localhost:8000/cart", outcome: loaded}

  tabs/list:
    summary: List the open tabs.
    verb: GET
    effect: read
    request:
      type: object
      properties:
        every: {type: boolean, default: false, description: "It changes nothing: an incognito window's tabs are always listed."}
    response:
      type: object
      required: [tabs]
      properties:
        tabs: {type: array, items: {$ref: "#/$defs/Tab"}, description: In opening order.}
    errors: [device_unavailable]
    examples:
      - request: {}
        response:
          tabs:
            - {id: 7B971F51, url: "http://localhost:8000/", title: Shop, opened_at: "2026-01-05T09:30:00+00:00", active: true}

  tabs/open:
    summary: Open a tab, and wait for its page as `navigate` does.
    description: If the page can't be loaded in time, the tab is closed again.
    effect: write
    request:
      type: object
      properties:
        url: {$ref: "#/$defs/Address", default: "about:blank"}
        background: {type: boolean, default: false, description: Leave the active tab in front.}
        timeout_s: {$ref: "#/$defs/LoadTimeout"}
    response: {$ref: "#/$defs/Navigation"}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request: {background: true}
        response: {tab: 8CF29F70, url: "about:blank", outcome: loaded}

  tabs/activate:
    summary: Bring a tab to the front.
    effect: write
    request: {$ref: "#/$defs/TabChoice"}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - {request: {tab: 8CF29F70}, response: {}}

  tabs/close:
    summary: Close a tab, and wait until it is gone.
    description: The page is not asked whether it may be left. A browser with a window exits with its last tab.
    request: {$ref: "#/$defs/TabChoice"}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - {request: {tab: 8CF29F70}, response: {}}

  page/state:
    summary: Say what the active tab shows, and what it is waiting for.
    description: With no tab open, or after the browser's end, it is the last page that was in front.
    verb: GET
    effect: read
    response: {$ref: "#/$defs/PageState"}
    errors: [device_unavailable, timeout]
    examples:
      - request: {}
        response:
          tab: 7B971F51
          url: "http://localhost:8000/"
          title: Shop
          dialog: {type: prompt, message: "Your name?", default_text: Ada}

  page/evaluate:
    summary: Run JavaScript in a tab's page, and give its value as JSON.
    description: |
      The value is that of the last statement. A promise is awaited, `await` may be used, and an arrow function is
      called. `undefined`, functions, `NaN` and the infinities become null. A BigInt becomes its digits as a string, an
      element its HTML, and a reference to an enclosing object `"[Circular]"`. After `timeout_s`, a script that is still
      running is terminated.
    effect: write
    request:
      type: object
      required: [expression]
      properties:
        expression:
          type: string
          minLength: 1
          writeOnly: true
          description: "It sees the page's globals, whatever its Content Security Policy."
        tab: {$ref: "#/$defs/TabId", description: "Default: the active tab."}
        timeout_s: {type: number, exclusiveMinimum: 0, maximum: 600, default: 30, description: Seconds to wait for the value.}
    response:
      type: object
      required: [value]
      properties:
        value: {description: Any JSON value.}
    errors: [script_failed, dialog_open, invalid_argument, request_too_large, device_unavailable, timeout]
    examples:
      - {request: {expression: "1 + 1"}, response: {value: 2}}

  page/capture:
    summary: Take a picture of the active tab's page, without the browser's window.
    verb: GET
    effect: read
    response:
      type: object
      required: [page]
      properties:
        png: {type: string, contentEncoding: base64, description: The picture. Absent if `blank`.}
        blank: {type: boolean, description: "True if the page shows a dialog, has crashed, or painted nothing in 3 s."}
        page: {$ref: "#/$defs/PageState"}
    errors: [device_unavailable, timeout]
    examples:
      - request: {}
        response: {blank: true, page: {tab: 7B971F51, url: "http://localhost:8000/", title: Shop}}

  page/viewport:
    summary: Give the size of the active tab's page, with its scroll bars, in CSS pixels.
    verb: GET
    effect: read
    response: {$ref: "#/$defs/Window"}
    errors: [dialog_open, device_unavailable, timeout]
    examples:
      - {request: {}, response: {width: 1280, height: 800}}

  dialog/answer:
    summary: Answer a tab's open dialog.
    description: The record shows it as answered by `agent`. Without an open dialog, the answer is `invalid_argument`.
    effect: write
    request:
      type: object
      required: [accept]
      properties:
        accept: {type: boolean, description: "True for OK or Leave, false for Cancel."}
        text: {type: string, description: "What to enter into a prompt. Default: the text that it offers."}
        tab: {$ref: "#/$defs/TabId", description: "Default: the active tab."}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - {request: {accept: true, text: Grace}, response: {}}

  files/choose:
    summary: Give files to the active tab's open file chooser.
    description: |
      Only for a browser that runs alone: on a desktop, the chooser is a window like any other. After a refusal the
      chooser is still open.
    effect: write
    request:
      type: object
      required: [paths]
      properties:
        paths:
          type: array
          minItems: 1
          maxItems: 1000
          items: {type: string, minLength: 1, maxLength: 4096}
          description: >-
            Files inside `~/Uploads`: relative to it, absolute, or starting with `~/`. A link is followed only if it ends
            inside that folder.
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - {request: {paths: [invoice.pdf]}, response: {}}

  cookies/get:
    summary: Read cookies, in the shape of Playwright's `storageState`.
    description: |
      Those of an open incognito window are included. Of a browser that has ended or doesn't answer, they are those that
      it last had, session cookies too.
    effect: read
    request:
      type: object
      properties:
        urls:
          type: array
          items: {$ref: "#/$defs/WebAddress"}
          description: "Only the cookies that apply to one of these. Default: all."
    response:
      type: object
      required: [cookies]
      properties:
        cookies: {type: array, items: {$ref: "#/$defs/Cookie"}, description: "By domain, path and name."}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request: {urls: ["http://localhost:8000/"]}
        response:
          cookies:
            - {name: user, value: ada, domain: localhost, path: /, expires: -1, httpOnly: true, secure: false, sameSite: Lax}

  cookies/set:
    summary: Set all of these cookies, or none.
    description: If the browser refuses or drops one, the answer is `invalid_argument` and names it.
    effect: write
    request:
      type: object
      required: [cookies]
      properties:
        cookies:
          type: array
          maxItems: 3000
          items: {$ref: "#/$defs/NewCookie"}
          description: "Each replaces the cookie of the same name, domain, path and partition."
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request:
          cookies:
            - {name: user, value: ada, url: "http://localhost:8000/", httpOnly: true}
            - {name: theme, value: dark, domain: .shop.test, max_age: 3600}
        response: {}

  cookies/delete:
    summary: Delete the cookies that match every field given. With no field, delete all.
    request:
      type: object
      properties:
        name: {type: string, x-refuse-null: true, description: The exact name.}
        domain: {type: string, x-refuse-null: true, description: "The domain, without its subdomains. Case and a leading dot don't count."}
        path: {type: string, x-refuse-null: true, description: The exact path.}
    response:
      type: object
      required: [deleted]
      properties:
        deleted: {type: integer, description: How many there were.}
    errors: [device_unavailable, timeout]
    examples:
      - {request: {name: user, domain: localhost}, response: {deleted: 1}}

  local_storage/get:
    summary: Read local storage, in the shape of Playwright's `storageState`.
    description: |
      Storage is reached through a hidden page that the server answers itself, so no site sees a request. Of a browser
      that has ended or doesn't answer, it is what that last had.
    effect: read
    request: {$ref: "#/$defs/OriginChoice"}
    response:
      type: object
      required: [origins]
      properties:
        origins: {type: array, items: {$ref: "#/$defs/OriginStorage"}, description: "Those that hold an item, with their items by name."}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request: {origins: ["http://localhost:8000"]}
        response:
          origins: [{origin: "http://localhost:8000", localStorage: [{name: cart, value: "[42]"}]}]

  local_storage/set:
    summary: Add items to local storage, or replace those of the same name.
    description: |
      Origins are written in turn, each in full or not at all. Items past an origin's quota are `invalid_argument`, with
      `applied` as `yes` if an earlier origin was written.
    effect: write
    request:
      type: object
      required: [origins]
      properties:
        origins: {type: array, items: {$ref: "#/$defs/OriginStorage"}, description: What to store.}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - request:
          origins: [{origin: "http://localhost:8000", localStorage: [{name: cart, value: "[42]"}]}]
        response: {}

  local_storage/clear:
    summary: Empty the local storage of origins.
    request: {$ref: "#/$defs/OriginChoice"}
    response:
      type: object
      required: [origins]
      properties:
        origins: {type: array, items: {type: string}, description: The origins that are now empty.}
    errors: [invalid_argument, device_unavailable, timeout]
    examples:
      - {request: {origins: ["http://localhost:8000"]}, response: {origins: ["http://localhost:8000"]}}

  downloads/list:
    summary: List the downloads, as in `record`.
    verb: GET
    effect: read
    response:
      type: object
      required: [downloads]
      properties:
        downloads: {type: array, items: {$ref: "#/$defs/Download"}, description: In starting order.}
    errors: [request_too_large]
    examples:
      - request: {}
        response:
          downloads:
            - guid: 0b1c7e52
              url: "http://localhost:8000/report.csv"
              filename: report.csv
              state: inProgress
              started_at: "2026-01-05T09:31:00+00:00"

  downloads/get:
    summary: Give a download, and its file once it has completed.
    description: A file that has since been changed, moved or deleted is `target_unavailable`.
    effect: read
    request:
      type: object
      required: [guid]
      properties:
        guid: {type: string, minLength: 1, description: A download's `guid`.}
        write_namespace:
          $ref: "core.yaml#/$defs/WriteNamespaceGrant"
          description: Where the server may upload the file, in place of sending it inline.
    response:
      type: object
      required: [download, parts]
      properties:
        download: {$ref: "#/$defs/Download"}
        parts: {type: array, items: {$ref: "core.yaml#/$defs/Part"}, description: "The file, as `data/get` gives it. Empty until completed."}
    errors: [invalid_argument, target_unavailable, request_too_large, invalid_transfer, grant_expired, transfer_too_large,
      transfer_rejected, transfer_unavailable, transfer_timeout]
    examples:
      - request: {guid: 0b1c7e52}
        response:
          download:
            guid: 0b1c7e52
            url: "http://localhost:8000/report.csv"
            filename: report.csv
            state: inProgress
            started_at: "2026-01-05T09:31:00+00:00"
          parts: []

  log:
    summary: Read what has happened to tabs, dialogs and downloads, in order.
    verb: GET
    effect: read
    request: {$ref: "#/$defs/LineChoice"}
    response:
      type: object
      required: [lines, last, more]
      properties:
        lines: {type: array, items: {$ref: "#/$defs/LogLine"}, description: At most `LOG_LINES`.}
        last: {$ref: "#/$defs/LastLine"}
        more: {$ref: "#/$defs/MoreLines"}
        dropped: {$ref: "#/$defs/DroppedLines"}
    examples:
      - request: {}
        response:
          lines: [{seq: 1, at: "2026-01-05T09:00:01+00:00", event: tab_opened, url: "about:blank", tab: 7B971F51}]
          last: 1
          more: false

  network:
    summary: Read the HTTP requests of pages, frames and their workers, in the order in which they ended.
    description: Each step of a redirect is a line. With the setting `network` off, the answer is `unsupported`.
    verb: GET
    effect: read
    request: {$ref: "#/$defs/LineChoice"}
    response:
      type: object
      required: [lines, last, more]
      properties:
        lines: {type: array, items: {$ref: "#/$defs/NetworkLine"}, description: At most `NETWORK_LINES`.}
        last: {$ref: "#/$defs/LastLine"}
        more: {$ref: "#/$defs/MoreLines"}
        dropped: {$ref: "#/$defs/DroppedLines"}
    errors: [unsupported]
    examples:
      - request: {after: 6}
        response:
          lines:
            - seq: 7
              at: "2026-01-05T09:00:02+00:00"
              tab: 7B971F51
              type: Fetch
              method: POST
              url: "http://localhost:8000/cart"
              request_headers: [{name: Cookie, value: "[withheld]"}]
              post_data: item=42
              status: 204
              response_headers: []
              duration_ms: 3.5
          last: 7
          more: false

  cdp:
    summary: Give the addresses at which Playwright, Puppeteer or another DevTools client can connect.
    description: |
      It waits until the browser has started. The addresses hold a secret, and need no other token. They are the same for
      the same `user`, also after a reset, and end with the lease.
    effect: read
    request:
      type: object
      required: [user]
      properties:
        user: {type: string, minLength: 1, maxLength: 200, description: Any name for the client.}
        origin: {$ref: "#/$defs/Origin", description: "Where the client reaches this server. Default: where this call did."}
    response:
      type: object
      required: [http_url, ws_url]
      properties:
        http_url: {type: string, description: "It serves `json/version` and `json/list`."}
        ws_url: {type: string, description: The browser's WebSocket.}
    errors: [unsupported, device_unavailable, timeout]
    examples:
      - request: {user: grader}
        response:
          http_url: "http://127.0.0.1:8765/svc/chromium/cdp/5f2c/"
          ws_url: "ws://127.0.0.1:8765/svc/chromium/cdp/5f2c/devtools/browser"

$defs:
  Settings:
    $comment: Read at start, and not over the wire.
    type: object
    description: How a browser is launched.
    additionalProperties: false
    properties:
      start_urls:
        type: array
        minItems: 1
        items: {type: string, pattern: "^[^-]", description: A URL. It can't be empty or start with a hyphen.}
        default: ["about:blank"]
        description: One tab for each, at every launch but the first from a snapshot. The first is active.
      window: {$ref: "#/$defs/Window", default: {width: 1280, height: 800}, description: The page's size when the browser runs alone.}
      locale:
        type: string
        pattern: "^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$"
        default: en-US
        description: "A language tag, such as de-DE, for `Intl`, `navigator.language` and `Accept-Language`."
      time_zone: {type: string, minLength: 1, default: UTC, description: "An IANA name, such as Europe/Berlin. Left out, it is the desktop's, if that has one."}
      geolocation: {$ref: "#/$defs/Permission", default: deny, description: What a page gets when it asks where it is.}
      notifications: {$ref: "#/$defs/Permission", default: deny, description: What a page gets when it asks to notify.}
      dialogs:
        type: string
        enum: [agent, accept, dismiss]
        default: agent
        description: Who answers a page's dialogs. Under `accept` and `dismiss` alike, leaving a page is allowed.
      network: {type: boolean, default: true, description: "Whether requests are recorded, for `network` and the HAR file."}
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

  SavedSession:
    $comment: Stored, and not sent over the wire.
    type: object
    description: What a snapshot keeps of a running browser, beyond its profile. The next launch starts from it.
    required: [urls, active, cookies, origins]
    properties:
      urls: {type: array, items: {type: string}, description: "Where each tab was, in opening order."}
      active: {type: integer, minimum: 0, description: The index in `urls` of the tab in front.}
      cookies: {type: array, items: {$ref: "#/$defs/NewCookie"}, description: "All of them, session cookies too."}
      origins: {type: array, items: {$ref: "#/$defs/Origin"}, description: Those known to have local storage.}

  BrowserState:
    $comment: The content of `STATE_FILE`.
    type: object
    description: What a grader reads of a browser, in one file.
    required: [cookies, local_storage, tabs, closed_tabs, downloads, clock]
    properties:
      cookies: {type: array, items: {$ref: "#/$defs/Cookie"}, description: As from `cookies/get`.}
      local_storage: {type: array, items: {$ref: "#/$defs/OriginStorage"}, description: As from `local_storage/get`.}
      tabs: {type: array, items: {$ref: "#/$defs/Tab"}, description: As in the record.}
      closed_tabs: {type: array, items: {$ref: "#/$defs/ClosedTab"}, description: As in the record.}
      downloads: {type: array, items: {$ref: "#/$defs/Download"}, description: As in the record.}
      clock: {type: string, description: As on the card.}
      dropped: {type: object, additionalProperties: {type: integer}, description: As in the record.}

  LineChoice:
    type: object
    properties:
      after: {type: integer, minimum: 0, default: 0, description: Give the lines whose `seq` is greater.}

  LastLine: {type: integer, description: The `after` for the next call.}

  MoreLines: {type: boolean, description: Whether further lines are there already.}

  DroppedLines: {type: integer, description: "How many lines between `after` and these were lost to `KEPT_LINE_BYTES`. Absent if none was."}

  LogLine:
    type: object
    required: [seq, at, event, url]
    properties:
      seq: {type: integer, description: "Its number, from 1. A reset starts over."}
      at: {$ref: "#/$defs/Time", description: When it happened.}
      event: {type: string, description: "As in an episode's `BrowserEvent`, such as `navigated` or `dialog_opened`."}
      url: {type: string, description: "The tab's, the dialog's or the download's."}
      tab: {$ref: "#/$defs/TabId"}
      text: {type: string, description: "A tab's title, a dialog's message or a download's name."}
      outcome: {type: string, description: How a dialog or a download ended.}
      path: {type: string, description: A completed download's file.}

  Header:
    type: object
    required: [name, value]
    properties:
      name: {type: string, description: As it was spelt.}
      value: {type: string, description: "`WITHHELD` if the name is that of a cookie, a credential, a key or a token."}

  NetworkLine:
    type: object
    required: [seq, at, type, method, url, request_headers, response_headers, duration_ms]
    properties:
      seq: {type: integer, description: "Its number, from 1. A reset starts over."}
      at: {$ref: "#/$defs/Time", description: When the request began.}
      tab: {$ref: "#/$defs/TabId", description: Absent for a shared worker's.}
      type: {type: string, description: "DevTools' kind of resource, such as `Document`, `Fetch`, `XHR` or `Image`."}
      method: {type: string, description: The HTTP method.}
      url: {type: string, description: "Without a fragment, a user or a password."}
      request_headers: {type: array, items: {$ref: "#/$defs/Header"}, description: As sent.}
      post_data: {type: string, description: "The request's body. Absent if it has none, holds a file or passes `LONGEST_POST`."}
      status: {type: integer, description: Absent if no response came.}
      status_text: {type: string, description: The words after the status.}
      protocol: {type: string, description: "Such as `http/1.1` or `h2`."}
      mime_type: {type: string, description: The response's.}
      response_headers: {type: array, items: {$ref: "#/$defs/Header"}, description: As received.}
      size: {type: integer, description: "The bytes of the response's body, decoded. The body itself isn't kept."}
      duration_ms: {type: number, description: Until the last that was heard of it.}
      error: {type: string, description: "The browser's reason for a failure, or `unfinished` if its end wasn't seen."}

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
      crashes: {type: array, items: {$ref: "#/$defs/Crash"}, description: "The tabs' crashes, in order. Absent if there was none."}
      launches:
        type: array
        items: {$ref: "computer-app.yaml#/$defs/LaunchEntry"}
        description: The launch log of this boot, which outlasts a server.
      dropped:
        type: object
        additionalProperties: {type: integer}
        description: How many entries each list has lost from its middle to `KEPT_BYTES`. Absent if none has.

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

  Crash:
    type: object
    description: A tab's page lost its process. The tab stays open, and can be reloaded.
    required: [tab, url, title, at, reason]
    properties:
      tab: {type: string, description: The tab's id.}
      url: {type: string, description: Where it was.}
      title: {type: string, description: Its last known title.}
      at: {$ref: "#/$defs/Time", description: When it crashed.}
      reason: {type: string, description: "In the browser's words, such as `crashed`, `killed` or `oom`."}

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

  TabId: {type: string, minLength: 1, description: A tab's `id`.}

  TabChoice:
    type: object
    required: [tab]
    properties:
      tab: {$ref: "#/$defs/TabId"}

  Address: {type: string, minLength: 1, maxLength: 2097152, description: "A whole URL, with its scheme. Not `javascript:`."}

  WebAddress: {type: string, pattern: "^https?://[^/?#]", description: An http or https URL.}

  LoadTimeout: {type: number, exclusiveMinimum: 0, maximum: 600, default: 30, description: Seconds to wait for the page.}

  Navigation:
    type: object
    required: [tab, url, outcome]
    properties:
      tab: {$ref: "#/$defs/TabId"}
      url: {type: string, description: Where the tab is now.}
      outcome:
        type: string
        enum: [loaded, download, dialog]
        description: >-
          `download`: the URL began a download, and the tab stays where it was. `dialog`: the old page or the new one waits
          for `dialog/answer`, after which the load goes on.

  PageState:
    type: object
    required: [tab, url, title]
    properties:
      tab: {$ref: "#/$defs/TabId"}
      url: {type: string, description: Its address.}
      title: {type: string, description: Its title.}
      condition:
        type: string
        enum: [crashed, closed]
        description: Why the tab no longer shows this page. Absent if it does.
      dialog:
        type: object
        description: The dialog that waits for an answer.
        required: [type, message, default_text]
        properties:
          type: {type: string, enum: [alert, confirm, prompt, beforeunload], description: Its kind.}
          message: {type: string, description: What it says.}
          default_text: {type: string, description: "What a prompt offers, and otherwise empty."}
      file_chooser:
        type: object
        description: The file chooser that waits for `files/choose`.
        required: [multiple]
        properties:
          multiple: {type: boolean, description: Whether it takes more than one file.}

  SameSite: {type: string, enum: [Strict, Lax, None], description: Whether other sites' requests carry it. `None` needs `secure`.}

  PartitionKey:
    type: object
    description: Where a partitioned cookie applies.
    required: [topLevelSite]
    properties:
      topLevelSite: {type: string, description: The scheme and site of the tab's own page.}
      hasCrossSiteAncestor: {type: boolean, default: false, description: Whether it is for a frame inside another site's.}

  Cookie:
    type: object
    required: [name, value, domain, path, expires, httpOnly, secure, sameSite]
    properties:
      name: {type: string, description: Its name.}
      value: {type: string, description: Its value.}
      domain: {type: string, description: "Its host. With a leading dot, the subdomains too."}
      path: {type: string, description: The path under which it is sent.}
      expires: {type: number, description: "Seconds since 1970, or -1 if it ends with the browser."}
      httpOnly: {type: boolean, description: Whether it is hidden from scripts.}
      secure: {type: boolean, description: Whether it needs a secure connection.}
      sameSite: {$ref: "#/$defs/SameSite", description: "`Lax` also if the cookie doesn't say."}
      partitionKey: {$ref: "#/$defs/PartitionKey"}
      incognito: {type: boolean, description: "True for an incognito window's, and otherwise absent."}

  NewCookie:
    type: object
    required: [name, value]
    additionalProperties: false
    properties:
      name: {type: string, description: Its name.}
      value: {type: string, description: Its value.}
      url: {$ref: "#/$defs/WebAddress", description: "Gives its host, and https makes it secure. Give this or `domain`."}
      domain: {type: string, minLength: 1, description: "Its host. With a leading dot, the subdomains too."}
      path: {type: string, pattern: "^/", default: /, description: The path under which it is sent.}
      expires:
        type: number
        minimum: -1
        description: >-
          Seconds since 1970, or -1 to end with the browser, which is the default. A past time deletes the cookie. The
          browser keeps none for more than 400 days.
      max_age: {type: number, description: "Seconds from now, in place of `expires`."}
      httpOnly: {type: boolean, default: false, description: Hide it from scripts.}
      secure: {type: boolean, description: Send it over secure connections only.}
      sameSite: {$ref: "#/$defs/SameSite"}
      partitionKey:
        anyOf: [{$ref: "#/$defs/PartitionKey"}, {type: string, minLength: 1}]
        description: Its partition. A string is the `topLevelSite`, as Playwright writes it.
      _crHasCrossSiteAncestor:
        type: boolean
        description: "Playwright's `hasCrossSiteAncestor`, for a `partitionKey` that is a string. Default: true."
      incognito: {type: boolean, description: "Ignored, so that what `cookies/get` gave can be set. It goes into the profile."}

  Origin:
    type: string
    pattern: "^https?://[^/\\\\?#@]+/?$"
    description: "A scheme, a host and perhaps a port, such as `http://localhost:8000`."

  OriginChoice:
    type: object
    properties:
      origins:
        type: array
        items: {$ref: "#/$defs/Origin"}
        x-refuse-null: true
        description: "Default: those that the profile held at a launch, a tab has shown, or `local_storage/set` has written."

  StorageItem:
    type: object
    required: [name, value]
    additionalProperties: false
    properties:
      name: {type: string, description: Its key.}
      value: {type: string, description: Its value.}

  OriginStorage:
    type: object
    required: [origin, localStorage]
    additionalProperties: false
    properties:
      origin:
        type: string
        description: >-
          A scheme, a host and perhaps a port. `local_storage/set` takes http and https ones. `local_storage/get` may
          give others, such as `file://`.
      localStorage: {type: array, items: {$ref: "#/$defs/StorageItem"}, description: Its items.}
      incognito: {type: boolean, description: "True for an incognito window's, and otherwise absent. `local_storage/set` ignores it."}
