#pragma once

/// What --help prints after each subcommand's flags.
namespace primjit::bench::help {

inline constexpr const char* bench =
    R"(Problems are written as for oneDNN's benchdnn: a driver, then options and shapes. An option
holds until it is changed or --reset, and a list (--stag=abx,axb) multiplies the problems.

  --conv --deconv   g1mb1ic64ih56oc64oh56kh3sh1ph1dh0n"name*3"
  --pool            mb1ic64ih56oh28kh3sh2ph1
  --ip              mb128ic768oc3072
  --bnorm           mb8ic64ih56eps1e-5
  --gnorm           g32mb1ic320ih64
  --lrn             mb1ic96ih55ls5alpha0.0001beta0.75k1
  --resampling      mb1ic64ih28oh56
  --rnn             l2t25mb16sic512slc512
  --matmul          128x768:768x3072
  --sdpa            1x32x128x64:1x8x64x512:1x8x512x64
  --concat          1x128x28x28:1x32x28x28
  --binary --prelu --reduction                             128x768:1x768
  --eltwise --softmax --lnorm --shuffle --sum --reorder    1x256x56x56

  --batch=FILE                 More of the same, from a file
  --dir=DIRECTION              FWD_B FWD_D FWD_I BWD_D BWD_W BWD_WB BWD_DW
  --alg=NAME                   Like AUTO, gelu_erf, avg_np, mul, LOGSOFTMAX; a wrong one lists them
  --tag= --stag= --wtag= --dtag=   Layouts: any, abx, axb, aBx16b, nhwc, ...
  --strides=SRC:WEIGHTS:DST    Layouts by strides, like 1024x1::
  --dt=TYPE, --sdt= --ddt=     Types, f32 by default; a product's may be SRC:WEIGHTS:DST
  --bia-dt=TYPE --bia_mask=N   A bias for --matmul
  --flags=GCHRM                Given statistics, scale, shift, relu, RMS
  --axis=N --group=SIZE --alpha=X --beta=X --p=X --eps=X --scales=X:Y
  --mb=N                       Overrides the batch
  --prop=FWD_I|FWD_D|BWD_D|BWD_DW --direction=left2right|right2left|concat|sum    For --rnn, like the next
  --cfg=TYPES --scaling=common|per_oc --activation=RELU|LOGISTIC|TANH --l=LAYERS --t=STEPS
  --mask=none|buffer|buffer_1d|buffer_2d|causal_top_left|causal_bottom_right      For --sdpa, like the next
  --mdt=TYPE --qtag= --ktag= --vtag=
  --inplace=false|true
  --match=REGEX                Runs only the problems whose text matches
  --attr-post-ops=CHAIN        Like sum+relu or add:f32:per_oc+clip:0:6
  --attr-scales=LIST           Like src:common:0.5+wei:per_ocic:f16:128x1
  --attr-zero-points=LIST      Like src:common:3+wei:per_oc:u8
  --attr-fpmath=strict|tf32|bf16
  --attr-store-mode=assign|add|sub|mul|div
  --attr-scratchpad=library|user
  --attr-deterministic=false|true

Examples:
  primjit bench --impl=all --conv --stag=axb --dtag=axb mb1ic64ih56oc64oh56kh3ph1
  primjit bench --check --format=json --batch=bench/workloads/bert_f32.txt

The exit status is 1 if a check failed or a problem could not run, and 2 for bad input.)";

inline constexpr const char* explain =
    R"(Problems are written as for 'primjit bench'. Nothing is compiled or run. A star marks the
candidate that would run.

Example:
  primjit explain --conv --stag=axb --dtag=axb mb1ic64ih56oc64oh56kh3ph1)";

inline constexpr const char* tune =
    R"(Problems are written as for 'primjit bench'. Each winner is checked and stored at once, beside
what the file holds. Programs follow the file when PRIMJIT_TUNING_FILE names it.

Example:
  primjit tune --output=tuning.json --batch=bench/workloads/bert_f32.txt)";

inline constexpr const char* replay =
    R"(A log is what a program prints under ONEDNN_VERBOSE=1 or PRIMJIT_VERBOSE=1, with any other
output in between. The exit status is 1 if some logged call could not run.

Example:
  ONEDNN_VERBOSE=1 python model.py > model.log
  primjit replay model.log --report=model.html --emit-batch=model.txt)";

inline constexpr const char* dump =
    R"(Problems are written as for 'primjit bench'. Each gets a .plan file. A kernel for the CPU gets a
.s file, and a .ll file if LLVM made it. A kernel for a GPU gets a .cu, a .ptx and a .log file.

Examples:
  primjit dump --softmax 128x768
  primjit dump --arch=sm_90a --output=kernels --matmul --dt=bf16 4096x4096:4096x4096)";

}  // namespace primjit::bench::help
