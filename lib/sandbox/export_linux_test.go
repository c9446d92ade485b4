package sandbox

const MemoryCapped = memoryCapped
