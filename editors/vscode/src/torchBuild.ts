/** Which build of torch suits this machine. No VS Code API here. */
import { findProgram, run } from "./programs";

export interface Gpu {
  /** The newest major version of CUDA that the driver runs. */
  cuda: number;
  /** As in `sm_86`. */
  capability: number;
}

export interface TorchBuild {
  name: "macOS" | "CPU" | "CUDA";
  /** Its folder in PyTorch's own index, if pip's default build is another. */
  variant?: string;
}

// What torch 2.13 has kernels for, from PYTORCH_RELEASES_CODE_CC in torch/cuda/__init__.py. A kernel also
// runs on later minor versions of its card. The first build that fits is taken.
const CUDA_BUILDS = [
  { variant: "cu130", cuda: 13, x64: [75, 80, 90, 100, 120], arm64: [80, 90, 100, 110, 120] },
  { variant: "cu126", cuda: 12, x64: [50, 60, 70, 80, 90], arm64: [80, 90] },
  { variant: "cu129", cuda: 12, x64: [100, 120], arm64: [100, 120], only: "linux" },
];

export function torchBuild(platform: NodeJS.Platform, arch: string, gpu?: Gpu): TorchBuild {
  if (platform === "darwin") return { name: "macOS" };
  const runs = (kernel: number) =>
    gpu && kernel <= gpu.capability && Math.floor(kernel / 10) === Math.floor(gpu.capability / 10);
  const build = CUDA_BUILDS.find(
    ({ cuda, x64, arm64, only = platform }) =>
      only === platform && cuda <= (gpu?.cuda ?? 0) && (arch === "arm64" ? arm64 : x64).some(runs),
  );
  if (build) return { name: "CUDA", variant: build.variant };
  return platform === "linux" ? { name: "CPU", variant: "cpu" } : { name: "CPU" };
}

/** The newest card, since CUDA puts the fastest first. */
export async function findGpu(): Promise<Gpu | undefined> {
  const nvidiaSmi = findProgram("nvidia-smi");
  if (!nvidiaSmi) return undefined;
  const ask = (...options: string[]) => run([nvidiaSmi, ...options]).catch(() => "");
  const cards = (await ask("--query-gpu=compute_cap", "--format=csv,noheader")).match(/^\d+\.\d\b/gm) ?? [];
  return {
    cuda: Number(/CUDA (?:\w+ )?Version\s*:\s*(\d+)/.exec(await ask())?.[1] ?? 0),
    capability: Math.max(0, ...cards.map((card) => Number(card.replace(".", "")))),
  };
}
