# The docs as a site. scripts/docs builds it with zensical.
site_name: deskspec
use_directory_urls: false # So that the site also opens from the disk.
validation:
  invalid_links: true
  invalid_link_anchors: true

theme:
  font: false # The reader's own fonts, so that no page calls another host.
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start:
      - index.md
      - start/evaluating.md
      - start/running.md
      - start/tasks.md
      - start/checking-tasks.md
      - start/miniwob.md
      - start/desktop-suite.md
      - glossary.md
  - Desktop:
      - desktop/computer.md
      - desktop/panel.md
      - desktop/settling.md
      - desktop/elements.md
      - desktop/input.md
      - desktop/data.md
      - desktop/apps.md
      - desktop/stock-apps.md
      - desktop/opening-files.md
      - desktop/installing-apps.md
      - desktop/browser.md
      - desktop/native-elements.md
      - desktop/skills.md
      - desktop/reset.md
      - desktop/clock.md
      - desktop/locked.md
  - Evidence:
      - evidence/episodes.md
      - evidence/export.md
      - evidence/recording.md
      - evidence/watch.md
      - evidence/replay.md
  - Agents and training:
      - agents/agents.md
      - agents/a2a.md
      - agents/models.md
      - agents/evaluated-agents.md
      - agents/gym.md
      - agents/inspect.md
      - agents/openenv.md
      - agents/scaling.md
  - Operating:
      - operating/server.md
      - operating/sandbox.md
      - operating/security.md
      - operating/limits.md
      - operating/faults.md
      - operating/performance.md
  - Extending:
      - extending/tutorial.md
      - extending/spec-language.md
      - extending/import.md
      - extending/toolchain.md
      - extending/typescript.md
      - extending/python-models.md
      - extending/check.md
  - Reference and internals:
      - api.md
      - reference/README.md
      - internals/architecture.md
      - internals/processes.md
      - Changelog: source/CHANGELOG.md
      - Contributing: source/CONTRIBUTING.md
