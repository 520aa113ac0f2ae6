// The tilings of the high-level APIs as a kernel sees them. The host sends their bytes, so the
// order of the fields matters. Those that only lay out CANN's temporary buffer may stay 0.
#pragma once

#include <cstdint>

// U is a field of uint32_t, and X one of any type.
// clang-format off
#define SIM_SOFTMAX_FIELDS(U)                                                                     \
  U(srcM) U(srcK) U(srcSize) U(outMaxM) U(outMaxK) U(outMaxSize) U(splitM) U(splitK) U(splitSize) \
  U(reduceM) U(reduceK) U(reduceSize) U(rangeM) U(tailM) U(tailSplitSize) U(tailReduceSize)
#define SIM_ROUNDS_FIELDS(U)                                                                      \
  U(varianceTmpTensorPos) U(varianceTmpTensorSize) U(tmpBufSize) U(oneTmpSize)                    \
  U(firstTmpStartPos) U(secondTmpStartPos) U(thirdTmpStartPos) U(loopRound) U(inputRoundSize)     \
  U(inputTailSize) U(inputTailPos) U(meanVarRoundSize) U(meanVarTailSize) U(meanVarTailPos)
#define SIM_BSH_FIELDS(U) U(bLength) U(sLength) U(hLength) U(originalHLength)
#define SIM_LAYER_NORM_FIELDS(U, X)                                                               \
  SIM_BSH_FIELDS(U) U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) U(meanTmpTensorPos)            \
  U(meanTmpTensorSize) SIM_ROUNDS_FIELDS(U) U(bshCurLength) U(bsCurLength)                        \
  X(float, lastDimValueBack)

#define SIM_HIGH_LEVEL_TILINGS(TILING, U, X)                                                      \
  TILING(SoftMaxTiling, SIM_SOFTMAX_FIELDS(U))                                                    \
  TILING(LogSoftMaxTiling, SIM_SOFTMAX_FIELDS(U))                                                 \
  TILING(RmsNormTiling,                                                                           \
    SIM_BSH_FIELDS(U) X(float, reciprocalOfHLength) U(mainBshLength) U(mainBsLength)              \
    U(mainBsLengthAlign) U(loopRound) U(inputTailPos) U(tailBshLength) U(tailBsLength))           \
  TILING(LayerNormTiling, SIM_LAYER_NORM_FIELDS(U, X))                                            \
  TILING(DeepNormTiling, SIM_LAYER_NORM_FIELDS(U, X))                                             \
  TILING(LayerNormSeparateTiling,                                                                 \
    U(aLength) U(rLength) U(halfAddRepeatTimes) U(rHeadLength) X(float, k2Rec) X(float, k2RRec)   \
    U(inputXSize) U(meanVarSize) U(numberOfTmpBuf) SIM_ROUNDS_FIELDS(U) U(arCurLength)            \
    U(aCurLength) X(float, rValueBack))                                                           \
  TILING(LayerNormGradTiling,                                                                     \
    U(stackBufferSize) SIM_BSH_FIELDS(U) U(oneCalSize) U(nohCalSize) U(loopNum) U(tailSize)       \
    U(nohTailSize) U(tmpTensorBSHPos) U(tmpTensorBSHSize) U(pdVarTensorPos) U(pdVarTensorSize)    \
    U(pdMeanTensorPos) U(pdMeanTensorSize) U(x1TensorPos) U(x1TensorSize) U(x2TensorPos)          \
    U(x2TensorSize) U(x3TensorPos) U(x3TensorSize) U(tmpTensorPos) U(tmpTensorSize)               \
    U(tmpTensor1Pos) U(tmpTensor1Size) U(tmpTensor2Pos) U(tmpTensor2Size) U(lastDimValueBack)     \
    U(lastDimValueBackMulTwo))                                                                    \
  TILING(LayerNormGradBetaTiling,                                                                 \
    U(stackBufferSize) SIM_BSH_FIELDS(U) U(bshLength) U(bsLength) U(oneCalSize) U(numberOfTmpBuf) \
    U(loopRound) U(inputTailSize) U(inputTailPos) U(bsTailSize) U(bshCurLength) U(bsCurLength)    \
    U(gammaTempTensorPos) U(betaTempTensorPos) U(inputDyTmpTensorPos) U(resForGammaTmpTensorPos)  \
    U(reserved))                                                                                  \
  TILING(TopkTiling,                                                                              \
    X(int32_t, tmpLocalSize) X(int32_t, allDataSize) X(int32_t, innerDataSize) U(sortRepeat)      \
    X(int32_t, mrgSortRepeat) X(int32_t, kAlignFourBytes) X(int32_t, kAlignTwoBytes)              \
    X(int32_t, maskOffset) X(int32_t, maskVreducev2FourBytes) X(int32_t, maskVreducev2TwoBytes)   \
    X(int32_t, mrgSortSrc1offset) X(int32_t, mrgSortSrc2offset) X(int32_t, mrgSortSrc3offset)     \
    X(int32_t, mrgSortTwoQueueSrc1Offset) X(int32_t, mrgFourQueueTailPara1)                       \
    X(int32_t, mrgFourQueueTailPara2) X(int32_t, srcIndexOffset) U(copyUbToUbBlockCount)          \
    X(int32_t, topkMrgSrc1MaskSizeOffset) X(int32_t, topkNSmallSrcIndexOffset) U(vreduceValMask0) \
    U(vreduceValMask1) U(vreduceIdxMask0) U(vreduceIdxMask1)                                      \
    X(uint16_t, vreducehalfValMask0) X(uint16_t, vreducehalfValMask1)                             \
    X(uint16_t, vreducehalfValMask2) X(uint16_t, vreducehalfValMask3)                             \
    X(uint16_t, vreducehalfValMask4) X(uint16_t, vreducehalfValMask5)                             \
    X(uint16_t, vreducehalfValMask6) X(uint16_t, vreducehalfValMask7))                            \
  TILING(PadTiling,                                                                               \
    U(srcHeight) U(srcWidth) U(srcOriWidth) U(widthWithoutLastBlock) U(blocksPerRow)              \
    U(heightTiling) U(heightFractal) U(heightFractalTail) U(mainLoopOffset) U(tailBlockOffset)    \
    U(tmpBuffer1BlockNum) U(tmpBuffer1RowNum) U(tmpBuffer2Offset) U(widthTiling) U(widthFractal)  \
    U(widthFractalTail) U(widthFractalTailAlingned) U(brcbTiling) U(brcbFractal)                  \
    U(brcbFractalTail) U(maxRepeatTimes) U(brcbTilingRepeatTimes) U(brcbTilingRepeatTimesTail)    \
    U(brcbFractalTailRepeatTimes) U(brcbFractalTailRepeatTimesTail) U(reserved))                  \
  TILING(UnPadTiling,                                                                             \
    U(srcHeight) U(srcWidth) U(tmpBuffer1BlockNum) U(tmpBuffer1RowNum) U(tmpBuffer2Offset)        \
    U(widthTiling) U(widthFractal) U(widthFractalTail))                                           \
  TILING(ConfusionTransposeTiling,                                                                \
    U(param0) U(param1) U(param2) U(param3) U(param4) U(param5) U(param6) U(param7) U(param8)     \
    U(param9) U(param10) U(param11) U(param12) U(param13) U(param14) U(param15) U(param16)        \
    U(param17))

#define SIM_FIELD(Type, name) Type name = 0;
#define SIM_COUNT(name) SIM_FIELD(uint32_t, name)
#define SIM_STRUCT(Name, fields) \
  namespace AscendC::tiling { struct Name { fields }; } \
  using AscendC::tiling::Name;
SIM_HIGH_LEVEL_TILINGS(SIM_STRUCT, SIM_COUNT, SIM_FIELD)
#undef SIM_STRUCT
#undef SIM_COUNT
#undef SIM_FIELD
// clang-format on

// The options that both a kernel and its tiling function take.
namespace AscendC {
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class ReducePattern : uint32_t { AR, RA };
}  // namespace AscendC
