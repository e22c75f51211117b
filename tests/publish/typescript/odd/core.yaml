summary: Named like deskspec's core, which it is not.

$defs:
  Card: {type: string, enum: [ace, king]}
